// "models" stands for each library of object types in turn.
import {
  type AnyObject,
  createClient,
  type Delivered,
  type Informer,
  type VigilError,
  WatchMachine,
  type DelayContext,
  type Verdict,
} from 'kubevigil'
import { createClient as createPortableClient } from 'kubevigil/core'
import type { Pod, PodSpec } from 'models'
import { typeOf } from './expect.js'

declare function needsWholePod(pod: Pod): void

await using client = await createClient()

for await (const event of client.watch<Pod>('pods', { namespace: ['a', 'b'] })) {
  // @ts-expect-error -- SYNCED has no object
  void event.object
  if (event.type === 'SYNCED') {
    typeOf(event.cause).is<'initial' | 'relist' | 'resume'>(true)
    continue
  }
  typeOf(event.object.metadata.name).is<string>(true)
  typeOf(event.object.metadata.uid).is<string>(true)
  if (event.type === 'ADDED') typeOf(event.initial).is<boolean>(true)
  if (event.type !== 'DELETED' || !event.inferred) {
    needsWholePod(event.object)
    typeOf(event.object.spec).is<PodSpec | undefined>(true)
    typeOf(event.object.metadata.labels?.app).is<string | undefined>(true)
    typeOf(event.object.metadata.generation).is<number | undefined>(true)
  }
  if (event.type === 'DELETED') {
    // @ts-expect-error -- it may be a stub
    needsWholePod(event.object)
    // @ts-expect-error -- a stub has no spec
    void event.object.spec?.nodeName
    // @ts-expect-error -- nor labels
    void event.object.metadata.labels
  }
}

for await (const event of client.watch('widgets')) {
  if (event.type === 'ADDED') typeOf(event.object.spec).is<unknown>(true)
}

for await (const pod of client.list<Pod>('pods')) needsWholePod(pod)

needsWholePod(await client.waitFor<Pod>('pods', { name: 'a' }, pod => pod.status?.phase === 'Running'))
needsWholePod(await client.waitFor('pods', { name: 'a' }, (pod: Pod) => pod.status?.phase === 'Running'))
typeOf(client.waitFor('pods', { name: 'a' }, 'deleted')).is<Promise<void>>(true)
await client.waitFor<Pod>('pods', { name: 'a' }, 'deleted')

const pods = client.informer<Pod>('pods', { indexes: { node: pod => pod.spec?.nodeName } })
pods.byIndex('node', 'one').forEach(needsWholePod)
pods.on('MODIFIED', ({ object, previous }) => [object, previous].forEach(needsWholePod))
pods.on('DELETED', ({ object }) => needsWholePod(object))
// @ts-expect-error -- only MODIFIED has it
pods.on('ADDED', event => event.previous)
// @ts-expect-error -- it may be absent
needsWholePod(pods.get('a'))

const slim = client.informer('pods', {
  transform: (pod: Pod) => ({ node: pod.spec?.nodeName }),
  indexes: { node: stored => stored.node },
})
typeOf(slim.get('a')).is<{ node: string | undefined } | undefined>(true)
for await (const event of slim) if (event.type === 'MODIFIED') typeOf(event.previous.node).is<string | undefined>(true)

const names = client.informer<Pod, string>('pods', { transform: pod => pod.metadata.name })
typeOf(names.list()).is<string[]>(true)
// @ts-expect-error -- with one type given, the result must still be a pod
client.informer<Pod>('pods', { transform: pod => pod.metadata.name })
// @ts-expect-error -- an informer has no checkpoint
client.informer<Pod>('pods', { resumeFrom: client.watch('pods').checkpoint() })
// @ts-expect-error -- no Kubernetes object
client.watch<string>('pods')

const checked = client.informer<Pod, Delivered<Pod>, 'node'>('pods', { indexes: { node: pod => pod.spec?.nodeName } })
checked.byIndex('node', 'one') satisfies Pod[]
checked satisfies Informer<Delivered<Pod>>
// @ts-expect-error -- no such index
checked.byIndex('nodes', 'one')
// @ts-expect-error -- nor is it defined under that name
client.informer<Pod, Delivered<Pod>, 'node'>('pods', { indexes: { nodes: pod => pod.spec?.nodeName } })
declare const moreIndexes: Record<string, () => string>
client.informer('pods', { indexes: { ...moreIndexes, name: pod => pod.metadata.name } }).byIndex('more', 'one')

const untyped = client.informer('pods').list()[0]
typeOf(untyped.metadata.finalizers).is<string[] | undefined>(true)
typeOf(untyped.metadata.ownerReferences?.[0].uid).is<string | undefined>(true)
typeOf(untyped.metadata.generation).is<number | undefined>(true)
typeOf(untyped.metadata.other).is<unknown>(true)
untyped.metadata satisfies Pod['metadata']
void ({ metadata: { ...pods.list()[0].metadata } } satisfies AnyObject)
client.watch<{ metadata: { name: string; finalizers: readonly string[]; ownerReferences: { uid: string }[] } }>('pods')

const podClient = client.resource<Pod>('pods')
const created = await podClient.create({ metadata: { name: 'a' }, spec: { containers: [] } })
needsWholePod(await podClient.update(created))
needsWholePod(await podClient.apply({ metadata: { name: 'a' }, spec: { nodeName: 'n' } }, { fieldManager: 'me' }))
await pods.seen(await podClient.patch(created.metadata, [{ op: 'remove', path: '/spec/nodeName' }]))
await pods.seen(await podClient.delete(created.metadata, { preconditions: { uid: created.metadata.uid } }))
// @ts-expect-error -- it may be absent
needsWholePod(await podClient.get({ name: 'a' }))
// @ts-expect-error -- a name that may be undefined
await podClient.delete({ name: created.spec?.nodeName })
// @ts-expect-error -- an apply needs its manager
await podClient.apply(created, {})

class Patient extends WatchMachine {
  protected override classify(error: VigilError): Verdict {
    return error.code === 'VIGIL_FORBIDDEN' ? 'retry' : super.classify(error)
  }

  protected override chooseDelayMs({ suggestedMs }: DelayContext): number {
    return 2 * suggestedMs
  }
}
client.watch<Pod>('pods', { machine: Patient })
client.informer<Pod>('pods', { machine: (...parts) => new Patient(...parts) })

const response = await client.transport.request({ path: '/api/v1/namespaces/a/pods/b' })
needsWholePod(await response.json<Pod>())

const portable = await createPortableClient({ server: 'https://127.0.0.1:6443' })
for await (const pod of portable.list<Pod>('pods')) needsWholePod(pod)
