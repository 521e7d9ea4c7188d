import { checkEscape, checkRecovery } from './checks/recovery.js'
import { Truth } from './checks/truth.js'
import { faults, inflict } from './model/faults.js'
import { Network } from './model/network.js'
import { Server } from './model/server.js'
import { Store } from './model/store.js'
import { Workload } from './model/workload.js'
import { planOf, waysToStop } from './plan.js'
import { Program } from './program/program.js'
import { Random } from './random.js'
import { Timeline } from './timeline.js'

// A silent stream's idle timer, the longest Retry-After and three full backoffs may all still lie ahead.
const settlingMs = 300_000
// A check that was refused is made again only with the next watch request.
const longestWatchMs = 600_000

/**
 * Runs one seed, and resolves to `{ failure, virtualMs, requests }`. `count(name)` is told of what the run covers,
 * and `trace(line)` of all that happens.
 */
export async function simulate(library, seed, { count, trace }) {
  const world = createWorld(library, seed, { count, trace })
  const { plan, timeline } = world
  const onRejection = reason => world.fail('unhandled rejection', reason?.stack || String(reason))
  const onException = error => world.fail('crash', error.stack)
  process.on('unhandledRejection', onRejection).on('uncaughtException', onException)
  trace?.(`plan ${JSON.stringify(plan, (_, value) => (value === Infinity ? 'Infinity' : value))}`)

  let over = false
  const program = new Program(world)
  timeline.onInstant = () => program.life?.lookAtStatus()
  schedule(world, program)
  supervise(world, program, () => (over = true))
  await timeline.run(() => over || world.failure)

  process.off('unhandledRejection', onRejection).off('uncaughtException', onException)
  return { failure: world.failure, virtualMs: timeline.now, requests: world.exchanges }
}

function createWorld(library, seed, { count, trace }) {
  const plan = planOf(seed)
  const timeline = new Timeline()
  const world = {
    library,
    plan,
    timeline,
    count,
    random: new Random(seed, 1),
    clientRandom: new Random(seed, 2),
    store: new Store(plan.server.versions),
    exchanges: 0,
    note: trace && (line => world.failure || trace(`${(timeline.now / 1000).toFixed(3).padStart(8)} ${line}`)),
    fail: (check, message) => void (world.failure ??= { seed, check, message, atMs: timeline.now }),
  }
  world.truth = new Truth(world)
  world.server = new Server(world)
  world.network = new Network(world)
  world.workload = new Workload(world)
  return world
}

function schedule(world, program) {
  const { plan, timeline, workload } = world
  workload.populate()
  if (plan.healthy) world.count('healthy hour')
  program.startAfter(1)
  for (const burst of plan.bursts) timeline.at(burst.atMs, () => workload.burst(burst))
  for (const cue of plan.relists) program.onCue(cue, () => program.life.relist())
  for (const restart of plan.restarts) program.onCue(restart, () => program.restart(restart))
  for (const fault of plan.faults) {
    const { recoveryMs, escapeMs } = plan.timed ? faults[fault.name] : {}
    const time = (check, withinMs) => {
      if (!withinMs) return
      world.count(`timed recovery: ${fault.name}`)
      timeline.after(withinMs, () => check(world, program.life.consumer, `${withinMs} ms after ${fault.name}`))
    }
    timeline.at(fault.atMs, () => {
      time(checkEscape, escapeMs)
      inflict(world, fault, () => time(checkRecovery, recoveryMs))
    })
  }
}

/** Once the faults are over the program must settle, follow one more change, and stop cleanly. */
function supervise(world, program, finish) {
  const { plan, random, timeline, truth, workload, fail } = world
  let touched = false
  let settledAt = plan.troubleMs
  const look = () => {
    const { life } = program
    life.look()
    if (timeline.now <= plan.troubleMs) return timeline.after(1000, look)
    const behind = life.unsettled()
    const unsettled = behind ?? life.lackOfBound()
    if (!behind) settledAt = timeline.now
    const isOverdue = timeline.now > (behind ? settledAt : plan.troubleMs + longestWatchMs) + settlingMs
    if (unsettled && isOverdue) return fail('convergence', unsettled)
    if (!unsettled && touched) {
      life.consumer.checkReads()
      life.stop(random.pick(waysToStop), false)
      return timeline.after(1000, finish)
    }
    if (!unsettled) workload.touch(random.pick([...truth.records.values()]))
    touched ||= !unsettled
    timeline.after(1000, look)
  }
  timeline.after(1000, look)
}
