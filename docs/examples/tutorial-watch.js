import { createClient } from 'kubevigil'
import { startTestServer } from 'kubevigil/testing'

const server = await startTestServer({ numericVersions: true })
const client = await createClient(server.clientOptions)
const configMaps = client.resource('configmaps')
const key = { namespace: 'default', name: 'greeting' }
await configMaps.create({ metadata: key, data: { text: 'hello' } })

for await (const event of client.watch('configmaps')) {
  if (event.type === 'SYNCED') {
    console.log('caught up')
    await configMaps.patch(key, { data: { text: 'goodbye' } })
    await configMaps.delete(key)
    continue
  }
  console.log(event.type, event.object.data.text, 'at version', event.object.metadata.resourceVersion)
  if (event.type === 'DELETED') break
}
await Promise.all([client.close(), server.close()])
