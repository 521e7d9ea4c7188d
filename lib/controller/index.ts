// What `kubevigil/controller` exports. Every name here is kept for ever.
export { controller } from './controller.js'
export { electLeader } from './election/elector.js'
export type { Election, ElectionOptions, ElectionStatus } from './election/types.js'
export { type Condition, withCondition } from './helpers/conditions.js'
export { EventRecorder, type EventRecorderOptions } from './helpers/events.js'
export { generationChanged } from './helpers/filters.js'
export { addFinalizer, removeFinalizer } from './helpers/finalizers.js'
export { controllerOf, controllerReference } from './helpers/owners.js'
export type {
  Change,
  Controller,
  ControllerOptions,
  ControllerStatus,
  MapContext,
  ReconcileContext,
  Reconciled,
  ReconcileResult,
  StaleCache,
} from './types.js'
export { WorkQueue, type WorkQueueOptions } from './work-queue.js'
