// No client here makes a request, so nothing is dialled.
import t from 'tap'
import { createClient as createCoreClient } from '../../lib/core.js'
import { createClient } from '../../lib/index.js'
import { kubeconfigOf } from '../config/support.js'

const refused = { message: /in the clear.*allowPlainHttp: true/ }
const [far, near] = ['http://api.example:8080', 'http://127.0.0.1:8080']
const from = server => ({ kubeconfig: kubeconfigOf({ cluster: { server } }) })

t.test('credentials go in the clear only where that is meant', async t => {
  for (const options of [
    { server: far, token: 't' },
    { server: far, tokenFile: 'token' },
    { server: far, username: 'u', password: 'p' },
    { server: far, credentials: () => ({ token: 't' }) },
    { servers: [near, far], token: 't' },
    { server: 'http://127.0.0.1.example', token: 't' },
    { server: near, token: 't', proxyUrl: 'http://127.0.0.1:3128' },
    { ...from(far), token: 't' },
    { ...from('api.example:6443'), token: 't' },
    { ...from('127.0.0.1:6443'), token: 't' },
  ]) {
    await t.rejects(createClient(options), refused, JSON.stringify(options))
    await (await createClient({ ...options, allowPlainHttp: true })).close()
  }
  for (const options of [{ token: 't' }, { headers: { Authorization: 'Bearer t' } }]) {
    await t.rejects(createCoreClient({ server: far, ...options }), refused)
    await (await createCoreClient({ server: far, ...options, allowPlainHttp: true })).close()
  }
})

t.test('loopback, and a request with no credentials, need no option', async t => {
  const onLoopback = [near, 'http://localhost', 'http://[::1]:1'].map(server => ({ server, token: 't' }))
  for (const options of [...onLoopback, { server: far }, from('api.example:8080'), from('http://u:p@api.example')]) {
    await t.resolves(createClient(options).then(client => client.close()))
  }
})
