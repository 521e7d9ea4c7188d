import { createClient } from 'kubevigil'

const client = await createClient()
const pods = client.informer('pods', {
  fields: ['spec.nodeName', 'spec.containers.image', ['metadata', 'labels', 'app.kubernetes.io/name']],
  indexes: { node: 'spec.nodeName' },
  skipUnchanged: true,
})

await pods.synced
for (const { metadata, spec } of pods.byIndex('node', 'node-1')) console.log(metadata.name, JSON.stringify(spec))
await client.close()
