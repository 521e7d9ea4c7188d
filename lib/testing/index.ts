export { startTestServer } from './server.js'
export type {
  Failure,
  Faults,
  LinkSpeed,
  LoggedRequest,
  ObjectInput,
  ReplicaFault,
  RequestFilter,
  RequestKind,
  ResourceDefinition,
  Snapshot,
  StoredObject,
  TestServer,
  TestServerOptions,
  WatchFilter,
} from './types.js'
