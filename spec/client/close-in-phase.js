// Closes a watch or its client in the phase named, and leaves the process to end by itself.
import { createClient } from 'kubevigil'
import { until } from '../support/until.js'

const { options, phase, closes } = JSON.parse(process.argv[2])
const client = await createClient({ ...options, connectTimeoutMs: 600_000 })
const watch = client.watch('pods')
const loop = (async () => {
  for await (const event of watch) if (event.type === 'SYNCED' && phase === 'relisting') watch.relist()
})()

const reached = {
  dialling: () => client.status.dials > 0,
  discovering: () => client.status.sessions.some(session => session.streams > 0),
  listing: () => watch.status.silentMs !== null,
  watching: () => watch.status.synced,
}
await until(reached[phase] ?? (() => watch.status.phase === phase))
await (closes === 'client' ? client : watch).close()
await loop
console.log('ended')
