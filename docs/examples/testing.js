import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'kubevigil'
import { startTestServer } from 'kubevigil/testing'

test('a delete that happened during an outage is still seen', async t => {
  const server = await startTestServer()
  const client = await createClient(server.clientOptions)
  t.after(() => Promise.all([client.close(), server.close()]))
  server.create('pods', { metadata: { name: 'web' } })

  const seen = []
  for await (const event of client.watch('pods')) {
    seen.push(event.type)
    if (event.type === 'DELETED') break
    if (event.type !== 'SYNCED') continue
    server.faults.reset()
    server.delete('pods', 'web')
    server.compact()
  }
  assert.deepEqual(seen, ['ADDED', 'SYNCED', 'DELETED'])
})
