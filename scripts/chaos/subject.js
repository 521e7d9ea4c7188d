// The client under test, in a process of its own. It reports all that it sees, with the time.
import { once } from 'node:events'
import { createClient } from 'kubevigil'
import { now } from './time.js'
import { markOf } from './witness.js'

const sampleMs = 200
const wallOffset = Date.now() - now()

for (const ending of ['disconnect', 'error']) process.on(ending, () => process.exit())
const [{ clientOptions, watches }] = await once(process, 'message')
const client = await createClient(clientOptions)

async function follow({ index, method, resource, options }) {
  const report = (log, entry) => process.send({ index, log, entry: { at: now(), ...entry } })
  const onError = ({ code, message }) => report('errors', { code, message })
  const watch = client[method](resource, { ...options, onError })
  const sample = () => {
    // Taken first, so that a pause of this process cannot make the status seem to lag.
    const at = now()
    const { phase, staleSince, lagBoundMs, relists } = watch.status
    const since = staleSince && staleSince - wallOffset
    report('statuses', { at, phase, staleSince: since, lagBoundMs, relists })
  }
  watch.onStatus(sample)
  setInterval(sample, sampleMs)
  for await (const { type, object, inferred, cause } of watch) {
    if (!object) {
      report('events', { type, cause })
      continue
    }
    const { namespace, name, uid, resourceVersion } = object.metadata
    const key = `${namespace}/${name}`
    report('events', { type, key, uid, revision: Number(resourceVersion), mark: markOf(object), inferred })
  }
  throw new Error(`The watch of ${resource} ended by itself.`)
}

// A controller's own requests share the watches' connections, and each may draw a GOAWAY.
setInterval(async () => {
  const request = { path: '/version', signal: AbortSignal.timeout(10_000) }
  await client.transport
    .request(request)
    .then(response => response.discard())
    .catch(() => {})
  process.send({ dials: client.transport.status.dials })
}, 200)

await Promise.all(watches.map(follow))
