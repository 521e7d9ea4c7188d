// "informers" stands for client-node itself, which shows that this is a program of its, and then for kubevigil/compat.
import * as k8s from 'client-node'
import {
  ADD,
  CHANGE,
  CONNECT,
  DELETE,
  ERROR,
  type ErrorCallback,
  type Informer,
  type KubernetesListObject,
  type KubernetesObject,
  type ListCallback,
  type ListPromise,
  ListWatch,
  makeInformer,
  type ObjectCache,
  type ObjectCallback,
  UPDATE,
  Watch,
} from 'informers'
import { typeOf } from './expect.js'

const config = new k8s.KubeConfig()
const core = config.makeApiClient(k8s.CoreV1Api)
const listPods = () => core.listNamespacedPod({ namespace: 'default' })
const path = '/api/v1/namespaces/default/pods'

const controller = await new Watch(config).watch(
  path,
  { allowWatchBookmarks: true, timeoutSeconds: 5, labelSelector: undefined },
  (phase, pod: k8s.V1Pod, frame) => console.log(phase.length, pod.spec, frame.type),
  error => console.log(error.statusCode, error === Watch.SERVER_SIDE_CLOSE),
)
typeOf(controller).is<AbortController>(true)

const informer = makeInformer(config, path, listPods, 'app=web')
typeOf(informer.get('a', 'default')).is<k8s.V1Pod | undefined>(true)
typeOf(informer.list()).is<readonly k8s.V1Pod[]>(true)
const onPod: ObjectCallback<k8s.V1Pod> = pod => console.log(pod.spec)
const onError: ErrorCallback = error => console.log(error.message)
const verbs: (ADD | UPDATE | DELETE | CHANGE)[] = [ADD, UPDATE, DELETE, CHANGE, 'add']
for (const verb of verbs) informer.on(verb, pod => typeOf(pod).is<k8s.V1Pod>(true))
informer.on('update', async (pod: k8s.V1Pod) => onPod(pod))
informer.on(ERROR, (error: Error) => setTimeout(() => informer.start(), error.message.length))
informer.on(CONNECT, () => {})
informer.off(CHANGE, onPod)
informer.off('error', onError)
// @ts-expect-error -- no such verb
informer.on('added', onPod)
typeOf(informer.stop()).is<Promise<void>>(true)

// Code that has not moved yet still takes it, and the other way round.
export const theirs: k8s.Informer<k8s.V1Pod> & k8s.ObjectCache<k8s.V1Pod> = informer
export const ours: Informer<k8s.V1Pod> & ObjectCache<k8s.V1Pod> = k8s.makeInformer(config, path, listPods)

const cache = new ListWatch(path, new Watch(config), listPods, false, 'app=web', 'spec.nodeName=a')
typeOf(cache.latestResourceVersion()).is<string>(true)
typeOf(cache.list('default')).is<readonly k8s.V1Pod[]>(true)
new ListWatch(path, new k8s.Watch(config), listPods)

class CountingWatch extends Watch {
  override watch(...parts: Parameters<Watch['watch']>) {
    console.log(this.config.getCurrentCluster()?.server)
    return super.watch(...parts)
  }
}
new ListWatch<k8s.V1Pod>(path, new CountingWatch(config), listPods)

interface Widget extends KubernetesObject {
  spec: { size: number }
}
const custom = config.makeApiClient(k8s.CustomObjectsApi)
const listAny = () => custom.listClusterCustomObject({ group: 'example.com', version: 'v1', plural: 'widgets' })
const listWidgets: ListPromise<Widget> = async (): Promise<KubernetesListObject<Widget>> => listAny()
makeInformer(config, path, listWidgets).on(ADD, widget => {
  typeOf(widget.spec.size).is<number>(true)
  typeOf(widget.metadata?.deletionTimestamp).is<Date | undefined>(true)
  const asTheirs: k8s.KubernetesObject = widget
  const asOurs: KubernetesObject = asTheirs
  console.log(asOurs.metadata?.ownerReferences?.[0]?.uid)
})
makeInformer(config, path, listAny).on(ADD, object => console.log(object.metadata?.finalizers))

export const onList = (theirs: k8s.ListCallback<k8s.V1Pod>): ListCallback<k8s.V1Pod> => theirs

export function follow<T extends k8s.KubernetesObject>(listFn: k8s.ListPromise<T>): k8s.Informer<T> {
  return makeInformer<T>(config, path, listFn)
}
