export { startTestServer } from './server.js'
export type { ExecHandler, PortForwardHandler, TestContainer, TestProcess } from './node/types.js'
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
