// Watches the embedded server through a dead connection and an expired history, then checks the view.
import { deepStrictEqual } from 'node:assert'
import { setTimeout as delay } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { createClient } from 'kubevigil'
import { startTestServer } from 'kubevigil/testing'

const patienceMs = 60_000

const server = await startTestServer()
const client = await createClient(server.clientOptions)
const view = new Map()
const startedAt = performance.now()

const secondsSince = moment => ((performance.now() - moment) / 1000).toFixed(1)
const log = text => console.log(`  ${secondsSince(startedAt).padStart(4)} s  ${text}`)
const pod = (name, phase) => ({ metadata: { name }, status: { phase } })
const serverState = () => new Map(server.list('pods').map(object => [object.metadata.name, object]))

const watch = client.watch('pods', {
  namespace: 'default',
  onError: error => log(`! ${error.message}`),
  onTransition: ({ from, to, cause }) => to !== 'stopped' && log(`~ ${from} -> ${to} (${cause})`),
})

async function foldEvents() {
  for await (const event of watch) {
    if (event.type === 'SYNCED') {
      log(`SYNCED    ${event.cause}`)
      continue
    }
    const { metadata, status } = event.object
    log(`${event.type.padEnd(9)} ${metadata.name.padEnd(6)} ${event.inferred ? '(found by the relist)' : status.phase}`)
    if (event.type === 'DELETED') view.delete(metadata.name)
    else view.set(metadata.name, event.object)
  }
}

/** Does something to the server, and waits until the watch has caught up with it. */
async function scene(title, act) {
  console.log(`\n${title}`)
  const [since, listsBefore] = [performance.now(), server.counts.list]
  await act()
  while (watch.status.staleSince !== null || !isDeepStrictEqual(view, serverState())) {
    if (performance.now() - since > patienceMs) throw new Error('The watch did not catch up.')
    await delay(10)
  }
  console.log(`  Caught up in ${secondsSince(since)} s. Lists needed: ${server.counts.list - listsBefore}.`)
}

async function play() {
  await scene('1. Three pods exist. The watch lists them, then follows changes.', () => {
    for (const name of ['api', 'db', 'web']) server.create('pods', pod(name, 'Pending'))
  })
  await scene('2. The pods start.', async () => {
    for (const name of ['db', 'api', 'web']) {
      await delay(300)
      server.update('pods', pod(name, 'Running'))
    }
  })
  await scene('3. The connection silently drops every byte, while pods go on changing.', () => {
    server.faults.blackHole()
    server.update('pods', pod('api', 'Failed'))
    server.create('pods', pod('cache', 'Running'))
  })
  await scene('4. The connection is reset, one pod goes, one is replaced, and the history expires.', () => {
    server.faults.reset()
    server.delete('pods', 'web')
    server.delete('pods', 'api')
    server.create('pods', pod('api', 'Running'))
    server.compact()
  })
}

console.log('kubevigil is watching pods on an embedded API server, over HTTP/2 and TLS, with default settings.')
try {
  await Promise.race([play(), foldEvents()])
  deepStrictEqual(view, serverState())
  console.log(`\nThe view equals the server's state: ${[...view.keys()].sort().join(', ')}.`)
  console.log('To watch your own cluster: npm start -- pods -A')
} finally {
  await client.close()
  await server.close()
}
