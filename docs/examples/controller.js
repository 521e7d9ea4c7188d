import { createClient } from 'kubevigil'
import { controller } from 'kubevigil/controller'

const client = await createClient()

const greeter = controller(client, 'greetings.example.com', {
  onError: error => console.error(error.message),
  async reconcile({ metadata, spec, status }, context) {
    if (status?.observedGeneration === metadata.generation) return
    const greeting = { observedGeneration: metadata.generation, text: `Hello, ${spec?.who ?? 'world'}!` }
    await context.resource('greetings.example.com').patch(metadata, { status: greeting }, { subresource: 'status' })
  },
})

process.once('SIGTERM', () => greeter.close())
await greeter.done
await client.close()
