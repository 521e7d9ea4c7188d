import { createClient } from 'kubevigil'

const client = await createClient()
const resource = await client.resolve('greetings.example.com')
const greetings = client.informer('greetings.example.com', { onError: error => console.error(error.message) })
await greetings.synced

// It reads the cache and not the event, so a retry acts on the newest state.
async function reconcile({ name, namespace }) {
  const { metadata, spec, status } = greetings.get(name, namespace) ?? {}
  if (!metadata || status?.observedGeneration === metadata.generation) return
  try {
    const response = await client.transport.request({
      method: 'PATCH',
      path: resource.path({ namespace, name, subresource: 'status' }),
      body: {
        metadata: { resourceVersion: metadata.resourceVersion },
        status: { observedGeneration: metadata.generation, text: `Hello, ${spec?.who ?? 'world'}!` },
      },
    })
    await response.json()
  } catch (error) {
    // The object has changed or gone, and its event is on the way.
    if (error.code === 'VIGIL_CONFLICT' || error.code === 'VIGIL_NOT_FOUND') return
    console.error(error.message)
    setTimeout(reconcile, 2000, { name, namespace })
  }
}

for await (const event of greetings) {
  if (event.type === 'ADDED' || event.type === 'MODIFIED') await reconcile(event.object.metadata)
}
