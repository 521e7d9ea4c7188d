import assert from 'node:assert/strict'
import { test } from 'node:test'
import { createClient } from 'kubevigil'
import { exec } from 'kubevigil/exec'
import { logs } from 'kubevigil/logs'
import { startTestServer } from 'kubevigil/testing'

test('a kubelet that stops loses no line, and fakes no success', async t => {
  const server = await startTestServer()
  const client = await createClient(server.clientOptions)
  t.after(() => Promise.all([client.close(), server.close()]))
  server.create('pods', { metadata: { name: 'build' }, spec: { restartPolicy: 'Never', containers: [{ name: 'sh' }] } })
  const container = server.container('build')
  container.start()
  container.log('one')

  server.onExec(() => server.faults.stopKubelet())
  await assert.rejects(exec(client, { name: 'build', command: ['make'] }).exited, /unknown/)

  container.log('two')
  container.exit(0)
  const lines = []
  for await (const event of logs(client, { name: 'build', onError: () => server.faults.clear() })) {
    if (event.type === 'LINE') lines.push(event.text)
  }
  assert.deepEqual(lines, ['one', 'two'])
})
