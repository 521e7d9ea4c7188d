import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { setTimeout as delay } from 'node:timers/promises'

const maxBytesInFlight = 4 * 1024 * 1024

/** A relay to a real server that paces and delays bytes as a distant link does. */
export async function startSlowLink(cluster, { megabitsPerSecond, roundTripMs }) {
  function carry(from, to) {
    const inFlight = []
    let bytesInFlight = 0
    let freeAt = 0
    from.on('data', chunk => {
      freeAt = Math.max(freeAt, performance.now()) + (chunk.length * 8) / (megabitsPerSecond * 1000)
      if ((bytesInFlight += chunk.length) > maxBytesInFlight) from.pause()
      if (inFlight.push({ chunk, dueAt: freeAt + roundTripMs / 2 }) === 1) deliver()
    })
    async function deliver() {
      while (inFlight.length > 0) {
        const [{ chunk, dueAt }] = inFlight
        if (dueAt > performance.now()) await delay(dueAt - performance.now())
        to.write(chunk)
        inFlight.shift()
        if ((bytesInFlight -= chunk.length) <= maxBytesInFlight) from.resume()
      }
    }
    from.on('error', () => {}).on('close', () => to.destroy())
  }

  const relay = createServer({ noDelay: true }, client => {
    const upstream = connect({ port: cluster.port, host: '127.0.0.1', noDelay: true })
    carry(client, upstream)
    carry(upstream, client)
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  const server = `https://127.0.0.1:${relay.address().port}`
  return {
    clientOptions: { ...cluster.clientOptions, server },
    kubeconfig: cluster.writeKubeconfig({ server }),
    close: () => once(relay.close(), 'close'),
  }
}
