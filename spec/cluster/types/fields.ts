import {
  type Client,
  createClient,
  type Fields,
  type Informer,
  type InformerOptions,
  type KubeObject,
  type Watch,
  type WatchOptions,
  type Selected,
} from 'kubevigil'
import type { Pod } from 'models'
import { typeOf } from './expect.js'

await using client = await createClient()

const fields = ['spec.nodeName', 'spec.containers.image', 'status', ['metadata', 'labels', 'a.b/c']] as const
type Slim = Selected<Pod, typeof fields>

for await (const event of client.watch<Slim>('pods', { fields })) {
  if (event.type !== 'ADDED') continue
  const { metadata, spec, status } = event.object
  typeOf(metadata.name).is<string>(true)
  typeOf(spec?.nodeName).is<string | undefined>(true)
  typeOf(spec!.containers[0]!.image).is<string | undefined>(true)
  typeOf(status).is<Pod['status']>(true)
  typeOf(metadata.labels?.['a.b/c']).is<string | undefined>(true)
  // @ts-expect-error -- not selected
  void spec?.volumes
  // @ts-expect-error -- nor inside an array
  void spec?.containers[0]?.name
  // @ts-expect-error -- nor another label
  void metadata.labels?.app
  // @ts-expect-error -- nor other metadata
  void metadata.annotations
}

// @ts-expect-error -- misspelt
client.watch<Pod>('pods', { fields: ['spec.nodename'] })
// @ts-expect-error -- misspelt inside an array
client.informer<Pod>('pods', { fields: ['spec.containers.imag'] })
// @ts-expect-error -- misspelt as a list of keys
client.list<Pod>('pods', { fields: [['spec', 'nodename']] })
// @ts-expect-error -- it goes on past a string
client.list<Pod>('pods', { fields: ['spec.nodeName.length'] })
const misspelt = { namespace: 'web', fields: ['spec.nodename'] as const }
// @ts-expect-error -- misspelt in a variable
client.watch<Pod>('pods', misspelt)

// @ts-expect-error -- misspelt in the type
export type Misspelt = Selected<Pod, ['spec.nodename']>
// @ts-expect-error -- misspelt in an index
client.informer<Pod>('pods', { indexes: { node: 'spec.nodename' } })

// The compiler cannot infer one type argument when another is given, so here the type stays whole.
for await (const pod of client.list<Pod>('pods', { fields: ['spec.nodeName', 'metadata.labels.app'] })) {
  typeOf(pod.spec?.nodeName).is<string | undefined>(true)
}
client.watch('pods', { fields: process.argv[2] ? ['spec'] : undefined })
client.informer('pods', { fields: ['spec.nodeName'], transform: (pod: Pod) => ({ node: pod.spec?.nodeName }) })
client.informer<Pod, { node?: string }, 'node'>('pods', {
  fields,
  transform: pod => ({ node: pod.spec?.nodeName }),
  indexes: { node: 'node' },
})
// @ts-expect-error -- not selected
void client.informer('widgets', { fields: ['spec'] }).get('a')?.status

for await (const widget of client.list('widgets', { fields: ['spec.size', 'metadata.labels'] })) {
  typeOf(widget.spec).is<unknown>(true)
  typeOf(widget.metadata.labels?.app).is<string | undefined>(true)
  // @ts-expect-error -- not selected
  void widget.status
}
for await (const widget of client.list('widgets', { fields: process.argv })) typeOf(widget.status).is<unknown>(true)

const pods = client.informer<Slim>('pods', {
  fields,
  packed: true,
  skipUnchanged: true,
  indexes: { node: 'spec.nodeName', phase: pod => pod.status?.phase },
})
pods.byIndex('node', 'one').forEach((pod: Slim) => pod.spec?.nodeName)
// @ts-expect-error -- not selected
void pods.get('a')?.spec?.volumes

const names = client.informer('pods', { fields: [], transform: pod => pod.metadata.name })
typeOf(names.list()).is<string[]>(true)

interface Schema {
  metadata?: { name?: string }
  type?: string
  not?: Schema
  allOf?: Schema[]
  properties?: Record<string, Schema>
}
export const recursive = ['type', 'not.allOf.not.type', 'properties.size.type'] as const satisfies Fields<Schema>

// Options and clients that are passed around.
typeOf(client.watch<Pod>('pods', JSON.parse('{}'))).is<Watch<Pod>>(true)
typeOf(client.watch('pods', JSON.parse('{}'))).is<Watch>(true)
export const wrapper: Pick<Client, 'watch'> = { watch: (resource, options) => client.watch(resource, options) }
export const generic = <T extends KubeObject>(options: WatchOptions<T>): Watch<T> => client.watch<T>('pods', options)
export const inferred = <T extends KubeObject, S>(options: InformerOptions<T, S>): Informer<S> =>
  client.informer('pods', options)
declare const untyped: Omit<WatchOptions, 'machine'>
client.watch<Pod>('pods', untyped)
export const typed: InformerOptions<Pod> = { fields: ['spec.nodeName'], indexes: { node: 'spec.nodeName' } }
// @ts-expect-error -- misspelt in typed options
export const wrong: WatchOptions<Pod> = { fields: ['spec.nodename'] }
declare const slim: ReturnType<typeof client.informer<Pod, { node: string }>>
typeOf(slim.list()).is<{ node: string }[]>(true)
typeOf(client.informer('widgets', { fields: process.argv }).list()[0]!.metadata.name).is<string>(true)
typeOf(client.informer('widgets', { fields: ['spec.size'] }).list()[0]!.spec).is<unknown>(true)
