// What `kubevigil` and `kubevigil/core` both export. Every name here is kept for ever.
export type { Clock } from '../api/clock.js'
export { type ErrorCode, type ErrorPhase, VigilError, type VigilErrorDetails, type WatchPhase } from '../api/errors.js'
export type { Limits } from '../api/limits.js'
export type {
  AnyObject,
  Delivered,
  KubeObject,
  ObjectMeta,
  ObjectStub,
  OwnerReference,
  StandardMeta,
  Status,
  WatchFrame,
} from '../api/objects.js'
export type { Query } from '../api/paths.js'
export type {
  ClientTransport,
  ClusterIdentity,
  Link,
  RawResponse,
  Transport,
  TransportRequest,
  TransportResponse,
  TransportStatus,
  WatchFramesRequest,
} from '../api/transport.js'
export type {
  Indexer,
  IndexValue,
  Informer,
  InformerEvent,
  InformerOptions,
  InformerQuery,
  Written,
} from '../cache/types.js'
export type { WaitOptions } from '../cache/wait-for.js'
export type { ListBatch, Source, SourceListRequest, SourceProbeRequest, SourceWatchRequest } from '../source/types.js'
export type { Fields, Selected } from '../source/field-types.js'
export type { RequestDraft, RequestPurpose } from '../source/collection.js'
export { WatchMachine } from '../watch/machine.js'
export type { MachineClass, MachineFactory, WatchOptions } from '../watch/open.js'
export type { DelayContext, Verdict } from '../watch/policy.js'
export type { PathParts, ResolvedResource, Resource } from '../resource/reference.js'
export type {
  ApplyOptions,
  CreateOptions,
  DeepPartial,
  DeleteOptions,
  Deletion,
  GetOptions,
  ObjectKey,
  Patch,
  PatchOptions,
  Preconditions,
  ResourceClient,
  UpdateOptions,
} from '../resource/writes-types.js'
export type { TableColumn, TableRow } from '../source/table.js'
export type { Shard } from '../source/shard.js'
export type {
  Checkpoint,
  ListOptions,
  MachineOptions,
  ReconnectCause,
  RelistCause,
  StaleReason,
  StubOf,
  SyncedEvent,
  Transition,
  Watch,
  WatchEvent,
  WatchStatus,
} from '../watch/types.js'
export type { Client } from './client.js'
