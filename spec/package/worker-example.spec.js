import { join } from 'node:path'
import t from 'tap'
import { startTestServer } from '../../lib/testing/index.js'
import { run } from '../../scripts/package/run.js'
import { until } from '../support/until.js'

const host = `
  import worker from ${JSON.stringify(new URL('../../docs/examples/worker.js', import.meta.url))}
  console.log(await (await worker.fetch(new Request('http://localhost'), process.env)).text())`

t.test('the worker example answers once the pod runs', async t => {
  const server = await startTestServer({ http1Only: true })
  t.teardown(() => server.close())
  server.create('pods', { metadata: { name: 'web' }, status: { phase: 'Pending' } })
  const ca = join(t.testdir({ 'ca.crt': server.ca }), 'ca.crt')
  const env = { NODE_EXTRA_CA_CERTS: ca, KUBE_SERVER: server.url, KUBE_TOKEN: server.token }

  const running = run(process.execPath, ['--input-type=module', '--eval', host], { env })
  await Promise.race([running, until(() => server.openWatches === 1)])
  server.update('pods', { metadata: { name: 'web' }, status: { phase: 'Running' } })
  t.strictSame(JSON.parse((await running).stdout), { phase: 'Running' })
})
