// Leaves transports in every state that must not keep a process alive, and then simply returns.
import { createTransport } from 'kubevigil/transport'

const { ca, servers, proxyUrls, silent } = JSON.parse(process.argv[2])
const patient = { ca, connectTimeoutMs: 600_000, ping: { timeoutMs: 600_000 } }

for (const server of servers) {
  for (const proxyUrl of [undefined, ...proxyUrls]) {
    const neverClosed = createTransport({ ...patient, server, proxyUrl })
    await (await neverClosed.request({ path: '/' })).text()
    // Nothing but this request keeps the process alive until its late answer.
    await (await neverClosed.request({ path: '/late' })).text()
  }
  const watching = createTransport({ ...patient, server })
  await watching.watchFrames({ path: '/watch', idleTimeoutMs: 600_000 }).next()
  await watching.close()
}

const dialling = createTransport({ ...patient, server: silent })
await dialling.request({ path: '/', signal: AbortSignal.timeout(50) }).catch(() => {})
console.log('returned')
