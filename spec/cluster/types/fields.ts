import { createClient, type Fields, type Selected } from 'kubevigil'
import type { Pod } from 'models'
import { typeOf } from './expect.js'

await using client = await createClient()

const fields = ['spec.nodeName', 'spec.containers.image', 'status', ['metadata', 'labels', 'a.b/c']] as const

for await (const event of client.watch<Pod, typeof fields>('pods', { fields })) {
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

// The compiler cannot infer one type argument when another is given, so here any field may be missing.
for await (const pod of client.list<Pod>('pods', { fields: ['spec.nodeName', 'metadata.labels.app'] })) {
  typeOf(pod.spec?.nodeName).is<string | undefined>(true)
  // @ts-expect-error -- a whole pod always has containers
  void pod.spec!.containers.length
}

for await (const widget of client.list('widgets', { fields: ['spec.size', 'metadata.labels'] })) {
  typeOf(widget.spec).is<unknown>(true)
  typeOf(widget.metadata.labels?.app).is<string | undefined>(true)
  // @ts-expect-error -- not selected
  void widget.status
}
for await (const widget of client.list('widgets', { fields: process.argv })) typeOf(widget.status).is<unknown>(true)

const pods = client.informer<Pod, typeof fields>('pods', {
  fields,
  packed: true,
  skipUnchanged: true,
  indexes: { node: 'spec.nodeName', phase: pod => pod.status?.phase },
})
pods.byIndex('node', 'one').forEach((pod: Selected<Pod, typeof fields>) => pod.spec?.nodeName)
// @ts-expect-error -- not selected
void pods.get('a')?.spec?.volumes
// @ts-expect-error -- it needs fields
client.informer<Pod>('pods', { skipUnchanged: true })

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
