import { createClient } from '../../lib/index.js'
import { startTestServer } from '../../lib/testing/index.js'
import { until } from '../support/until.js'

/** An embedded server and its client. `runPod` gives the started container `main` of a new pod. */
export async function startNode(t, options) {
  const server = await startTestServer(options)
  const client = await createClient(server.clientOptions)
  t.teardown(() => client.close().then(server.close))
  const addPod = (name, spec, labels = { app: 'web' }) =>
    server.create('pods', {
      metadata: { name, labels },
      spec: { restartPolicy: 'Never', containers: [{ name: 'main' }], ...spec },
    })
  const runPod = (...args) => {
    const container = server.container(addPod(...args).metadata.name)
    container.start()
    return container
  }
  return { server, client, addPod, runPod }
}

/** Lets time pass on a `FakeClock`, a little for each look, until the condition holds. */
export const passUntil = (clock, condition, stepMs = 100) =>
  until(async () => condition() || void (await clock.advance(stepMs)), String(condition))

/** Reads logs in the background. `done` resolves to the same object when they end. */
export function collect(logs) {
  const seen = { logs, events: [], texts: [] }
  seen.done = (async () => {
    for await (const event of logs) {
      seen.events.push(event)
      if (event.type === 'LINE') seen.texts.push(event.text)
    }
    return { events: seen.events, texts: seen.texts }
  })()
  return seen
}

/** Each event in a word or two: a line's text, or the type with its reason or exit code. */
export function outline(events, container) {
  const brief = ({ type, text, reason, exitCode }) =>
    ({ LINE: text, STARTED: type, GAP: `GAP ${reason}`, ENDED: `ENDED ${exitCode}` })[type]
  return events.filter(event => !container || event.container === container).map(brief)
}
