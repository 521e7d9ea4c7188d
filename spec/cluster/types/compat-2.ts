import { KubeConfig, type ListPromise, type V1Pod } from 'client-node'
import { ListWatch, type ListWatchOptions, Watch } from 'informers'

declare const listPods: ListPromise<V1Pod>
const options: ListWatchOptions = { delayFn: async ms => console.log(ms.toFixed()) }
new ListWatch('/api/v1/pods', new Watch(new KubeConfig()), listPods, true, undefined, undefined, options)
