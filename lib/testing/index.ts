export { startTestServer } from './server.js'
export type {
  Failure,
  Faults,
  LoggedRequest,
  ObjectInput,
  RequestFilter,
  RequestKind,
  ResourceDefinition,
  Snapshot,
  StoredObject,
  TestServer,
  TestServerOptions,
  WatchFilter,
} from './types.js'
