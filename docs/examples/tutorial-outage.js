import { createClient } from 'kubevigil'
import { startTestServer } from 'kubevigil/testing'

const server = await startTestServer()
const client = await createClient(server.clientOptions)
for (const name of ['kept', 'removed']) server.create('configmaps', { metadata: { name } })

const watch = client.watch('configmaps', {
  onTransition: ({ to, cause }) => to === 'relisting' && console.log(`  (listing again: ${cause})`),
})
for await (const event of watch) {
  console.log(event.type, event.object?.metadata.name ?? event.cause)
  if (event.cause === 'relist') break
  if (event.cause !== 'initial') continue

  server.faults.reset() // The connection breaks,
  server.delete('configmaps', 'removed') // things change meanwhile,
  server.create('configmaps', { metadata: { name: 'new' } })
  server.compact() // and the server forgets its history.
}
await Promise.all([client.close(), server.close()])
