export { ListWatch, makeInformer } from './list-watch.js'
export {
  ADD,
  CHANGE,
  CONNECT,
  DELETE,
  ERROR,
  type ErrorCallback,
  type Informer,
  type KubeConfigLike,
  type KubernetesListObject,
  type KubernetesObject,
  type ListCallback,
  type ListPromise,
  type ListWatchOptions,
  type ObjectCache,
  type ObjectCallback,
  UPDATE,
  type WatchLike,
} from './types.js'
export { Watch } from './watch.js'
