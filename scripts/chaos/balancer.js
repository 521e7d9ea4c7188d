import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { now } from './time.js'

// Together they eject a frozen replica within 1.75 s.
const checkIntervalMs = 250
const checkTimeoutMs = 1500

/**
 * A round-robin TCP balancer that probes /readyz. Like most, it leaves an ejected replica's connections open,
 * and does not retry a connection on another replica.
 */
export async function startBalancer({ replicas, admin }) {
  const backends = replicas.map(replica => ({ replica, healthy: true, checks: 0, decidedBy: 0, clients: new Set() }))
  const ejected = new Set()
  const failedChecks = []
  let lastHealthy = backends[0]
  let turn = 0

  async function check(backend) {
    const number = ++backend.checks
    const from = now()
    const options = { url: backend.replica.url, timeoutMs: checkTimeoutMs }
    const healthy = await admin.request('GET', '/readyz', undefined, options).then(Boolean, () => false)
    if (!healthy) failedChecks.push({ from, to: now() })
    else if (!ejected.has(backend.replica)) lastHealthy = backend
    if (number > backend.decidedBy) Object.assign(backend, { healthy, decidedBy: number })
  }

  function accept(client) {
    const healthy = backends.filter(backend => backend.healthy && !ejected.has(backend.replica))
    const choices = healthy.length > 0 ? healthy : [lastHealthy]
    const { replica, clients } = choices[turn++ % choices.length]
    const upstream = connect({ port: replica.port, host: '127.0.0.1', noDelay: true })
    clients.add(client)
    upstream.on('error', () => client.destroy())
    client.on('error', () => {})
    client.on('close', () => {
      clients.delete(client)
      upstream.destroy()
    })
    client.pipe(upstream).pipe(client)
  }

  const listener = createServer({ noDelay: true }, accept).listen(0, '127.0.0.1')
  await once(listener, 'listening')
  const timer = setInterval(() => backends.forEach(check), checkIntervalMs)

  return {
    url: `https://127.0.0.1:${listener.address().port}`,
    failedChecks,
    /** Returns the function that undoes it. */
    eject(replica) {
      ejected.add(replica)
      return () => ejected.delete(replica)
    },
    allHealthy: () => backends.every(backend => backend.healthy),
    /** The replica with the most connections. */
    busiest: () => backends.toSorted((a, b) => b.clients.size - a.clients.size)[0].replica,
    close() {
      clearInterval(timer)
      listener.close()
      for (const { clients } of backends) for (const client of clients) client.destroy()
    },
  }
}
