import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'kubevigil'
import { controller } from 'kubevigil/controller'
import { startTestServer } from 'kubevigil/testing'

// Import this from your own program.
const startGreeter = client =>
  controller(client, 'greetings', {
    async reconcile({ metadata, spec, status }, context) {
      const text = `Hello, ${spec.who}!`
      if (status?.text === text) return
      await context.resource('greetings').patch(metadata, { status: { text } }, { subresource: 'status' })
    },
  })

test('a greeting gets its text', async t => {
  const server = await startTestServer()
  server.addResource({ group: 'example.com', version: 'v1', resource: 'greetings', kind: 'Greeting' })
  const client = await createClient(server.clientOptions)
  const greeter = startGreeter(client)
  t.after(async () => {
    for (const part of [greeter, client, server]) await part.close()
  })

  server.create('greetings', { metadata: { name: 'first' }, spec: { who: 'Ada' } })
  const key = { namespace: 'default', name: 'first', timeoutMs: 30_000 }
  const { status } = await client.waitFor('greetings', key, greeting => greeting.status?.text)
  assert.equal(status.text, 'Hello, Ada!')
})
