/* global expect, test */
const { createClient, VigilError } = require('kubevigil')
const { startTestServer } = require('kubevigil/testing')

test('a watch syncs with the test server', async () => {
  const server = await startTestServer()
  server.create('configmaps', { metadata: { name: 'settings' } })
  const client = await createClient(server.clientOptions)
  const watch = client.watch('configmaps')
  expect((await watch.next()).value).toMatchObject({ type: 'ADDED', object: { metadata: { name: 'settings' } } })
  expect((await watch.next()).value.type).toBe('SYNCED')
  await expect(client.resolve('nonesuch')).rejects.toBeInstanceOf(VigilError)
  await client.close()
  await server.close()
}, 60_000)

test.each(['plugin', 'kubectl proxy', 'http proxy', 'https proxy', 'h2 proxy', 'socks5 proxy'])(
  'the lazy parts load for the context "%s"',
  async context => {
    const client = await createClient({ context })
    expect((await client.resolve('pods')).kind).toBe('Pod')
    await client.close()
  },
  60_000,
)
