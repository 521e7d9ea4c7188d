// One client, made to reconnect over and over. Its waits are cut short; nothing else differs from real use.
import { fork } from 'node:child_process'
import { getEventListeners, once } from 'node:events'
import { createClient, WatchMachine } from 'kubevigil'
import { startCensus } from './census.js'
import { allowedGrowth, conclude, judgeMemory, showCensus } from './verdict.js'
import { trials } from './trials.js'

const { watches: count, warmUp, faults, ping } = trials[process.argv[2]]
const samples = 5
const stepDeadlineMs = 60_000

class ImpatientMachine extends WatchMachine {
  chooseDelayMs() {
    return 1
  }
}

const jitterlessClock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  random: () => 0,
  setTimer(callback, delayMs) {
    const timer = setTimeout(callback, delayMs)
    return () => clearTimeout(timer)
  },
}

const countProcess = startCensus()
const { signal } = new AbortController()
async function census() {
  const counts = await countProcess()
  return { ...counts, listeners: counts.listeners + getEventListeners(signal, 'abort').length }
}

const server = fork(new URL('server.js', import.meta.url), { execArgv: [] })
await once(server, 'message')
async function ask(command, details) {
  server.send({ command, watches: count, ...details })
  return (await once(server, 'message'))[0]
}
const { clientOptions, kinds } = await ask('describe')
console.log(`\nWatches: ${count}. Faults after warm-up: ${faults}, in turn: ${kinds.join(', ')}.`)
console.error('Warming up')

let step = 0
let arrival
const allArrive = () => new Promise(resolve => (arrival = { left: count, resolve }))
async function consume(watch) {
  for await (const { object } of watch) {
    if (!object) continue
    if (Number(object.data.step) !== step) throw new Error(`Step ${object.data.step} arrived during step ${step}.`)
    if (--arrival.left === 0) arrival.resolve()
  }
}

async function strike(times) {
  let counts
  for (let index = 0; index < times; index++) {
    const kind = kinds[step++ % kinds.length]
    const deadline = setTimeout(() => {
      throw new Error(
        `Step ${step} (${kind}): ${arrival.left} watches have not caught up, or the server sees too many.`,
      )
    }, stepDeadlineMs)
    await Promise.all([allArrive(), ask('strike', { kind, step })])
    counts = await ask('settle')
    clearTimeout(deadline)
  }
  return counts
}

async function soak(rows) {
  const client = await createClient({ ...clientOptions, ping })
  const options = { namespace: 'default', machine: ImpatientMachine, clock: jitterlessClock, signal, onError() {} }
  const synced = allArrive()
  const consumers = Array.from({ length: count }, () => consume(client.watch('configmaps', options)))
  await synced
  await ask('settle')
  const first = await strike(warmUp)
  rows['after warm-up'] = await census()
  let last
  for (let sample = 1; sample <= samples; sample++) {
    last = await strike(faults / samples)
    rows[`after ${(sample * faults) / samples} faults`] = await census()
  }
  await client.close()
  await Promise.all(consumers)
  return {
    reconnects: last.watch - first.watch,
    connections: last.connections - first.connections,
    relists: last.list - first.list,
  }
}

const rows = { 'before the client': await census() }
const { reconnects, connections, relists } = await soak(rows)
rows['after close()'] = await census()
server.disconnect()

showCensus(rows)
console.log(`The server counted ${reconnects} watch requests, ${connections} connections and ${relists} lists.`)

const [before, baseline, ...later] = Object.values(rows)
const closed = later.pop()
const failures = reconnects < count * faults ? ['some faults caused no reconnect'] : []
failures.push(...judgeMemory(baseline, later))
for (const name of ['sockets', 'timers', 'listeners']) {
  if (closed[name] > before[name]) failures.push(`${name} were left after close()`)
  // False deaths under the short PING can leave a spare connection at any one sample; a leak shows in all.
  if (later.every(row => row[name] > baseline[name] * allowedGrowth)) failures.push(`${name} piled up`)
}
conclude(failures)
