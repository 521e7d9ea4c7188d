// The crowd's client, with default settings, in a process of its own so that its memory is measured alone.
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { createClient } from 'kubevigil'
import { until } from '../../spec/support/until.js'
import { startCensus } from './census.js'

const samples = 5
const waitsInSpell = 1000
const writeEveryMs = 100
const waitDeadlineMs = 60_000

process.on('disconnect', () => process.exit())
const census = startCensus()
const [{ clientOptions, informers: informerCount, waits, waitsAtOnce }] = await once(process, 'message')
const client = await createClient(clientOptions)
const errors = {}
function onError({ code, message }) {
  if (!errors[code]) console.error(`${code}: ${message}`)
  errors[code] = (errors[code] ?? 0) + 1
}

const configMaps = client.resource('configmaps')
const namespace = 'default'
const caches = Array.from({ length: informerCount }, () => client.informer('configmaps', { namespace, onError }))
await until(() => caches.every(({ status }) => status.synced), 'the informers have synced')

let isWriting = true
let writes = 0
let failedWrites = 0
async function keepWriting() {
  const attempt = write => {
    writes++
    return write.catch(error => {
      failedWrites++
      onError(error)
    })
  }
  for (let step = 0; isWriting; step++) {
    const key = { namespace, name: `note-${step}` }
    await Promise.all([attempt(configMaps.create({ metadata: key })), delay(writeEveryMs)])
    await Promise.all([attempt(configMaps.delete(key)), delay(writeEveryMs)])
  }
}

/** In spells, all wait for the next burst. In between, some are satisfied by their list and some wait for one job. */
function waitOnce(turn) {
  const options = { namespace: 'jobs', timeoutMs: waitDeadlineMs, onError }
  const isMixed = Math.floor(turn / waitsInSpell) % 2 === 1
  if (isMixed && turn % 3 === 0) return client.waitFor('configmaps', options, () => true)
  if (isMixed && turn % 3 === 1) options.name = 'job-0'
  const firstSeen = new Map()
  return client.waitFor('configmaps', options, ({ metadata: { name }, data }) => {
    if (!firstSeen.has(name)) firstSeen.set(name, data.burst)
    return firstSeen.get(name) !== data.burst
  })
}

async function waitMany(count) {
  let started = 0
  const work = async () => {
    while (started < count) await waitOnce(started++).catch(onError)
  }
  await Promise.all(Array.from({ length: waitsAtOnce }, work))
}

const writing = keepWriting()
const batch = Math.ceil(waits / samples)
await waitMany(batch)
const rows = { 'after warm-up': await census() }
for (let sample = 1; sample <= samples; sample++) {
  await waitMany(batch)
  rows[`after ${sample * batch} waits`] = await census()
}
isWriting = false
await writing

await configMaps.create({ metadata: { namespace, name: 'last' } })
const countBehind = () => caches.filter(cache => !cache.get('last', namespace)).length
await until(() => countBehind() === 0).catch(() => {})
process.send({ node: process.versions.node, rows, errors, writes, failedWrites, informersBehind: countBehind() })
