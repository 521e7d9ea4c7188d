import { createClient } from '../../lib/index.js'
import { startTestServer } from '../../lib/testing/index.js'
import { until } from './until.js'

/** An embedded server that holds the named pods, and a client of it. Both close with the test. */
export async function rig(t, { pods = [], server: serverOptions, client: clientOptions } = {}) {
  const server = await startTestServer(serverOptions)
  // A loaded machine must not look like a dead server, unless a test asks for quick PINGs.
  const client = await createClient({ ...server.clientOptions, ping: { timeoutMs: 60_000 }, ...clientOptions })
  t.teardown(async () => {
    await client.close()
    await server.close()
  })
  for (const name of pods) server.create('pods', pod(name))
  return { server, client }
}

/** `web/a` is in namespace web; `a` is in default. */
export function pod(key, labels) {
  const [name, namespace = 'default'] = key.split('/').reverse()
  return { metadata: { name, namespace, ...(labels && { labels }) } }
}

/** An event as one short line: `ADDED a`, `DELETED? a` when it is inferred, `SYNCED relist`. */
export function line(event) {
  if (event.type === 'SYNCED') return `SYNCED ${event.cause}`
  return `${event.type}${event.inferred ? '?' : ''} ${event.object.metadata.name}`
}

/** The next `count` events of an iterator or a watch, as lines. */
export async function take(source, count) {
  const lines = []
  while (lines.length < count) lines.push(line((await source.next()).value))
  return lines
}

/** Consumes in the background. `drain(n)` waits for n more events, then gives all that came since the last call. */
export function record(source) {
  const events = []
  const recording = { events, ended: false, error: undefined }
  let read = 0
  recording.fresh = () => events.slice(read, (read = events.length)).map(line)
  recording.drain = async count => {
    await until(() => events.length >= read + count || recording.ended, `${count} more events`)
    return recording.fresh()
  }
  recording.finished = (async () => {
    try {
      for await (const event of source) events.push(event)
    } catch (error) {
      recording.error = error
    }
    recording.ended = true
  })()
  return recording
}
