import type { Clock } from '../../lib/api/clock.js'
import type * as Controllers from '../../lib/controller/index.js'
import type * as Core from '../../lib/core.js'
import type { checkedTransport } from '../simulate/model/checked-transport.js'
import { Random } from '../simulate/random.js'
import { ClientClock, Timeline } from '../simulate/timeline.js'
import type { Plan } from './plan.js'
import { group, pluralOf, Server } from './server.js'

export type Library = typeof Core &
  typeof Controllers & { checkedTransport: typeof checkedTransport; defaultLimits: Core.Limits; systemClock: Clock }

/** What one look at the controller and its caches found. */
export interface Look {
  readonly atMs: number
  readonly isPaused: boolean
  readonly reasons: ReadonlySet<Core.StaleReason>
  readonly bounds: ReadonlySet<number | null>
  /** The server has a stream of every resource. */
  readonly isFollowing: boolean
}

export interface Run {
  readonly looks: Look[]
  /** For each of the plan's writes. Infinity if it never came. */
  readonly arrivedAt: number[]
  readonly reconciledAt: number[]
  readonly errors: Core.VigilError[]
  readonly statuses: Core.WatchStatus[]
  readonly server: Server
}

const lookEveryMs = 1000

/** Runs one controller with a cache of each resource, on the real pool, with its checks on or off. */
export async function play(library: Library, plan: Plan, hasChecks: boolean): Promise<Run> {
  const timeline = new Timeline()
  // Each cache has a jitter of its own that never changes, so that what the checks draw cannot shift its streams.
  const clockFor = (stream: number): Clock => {
    const jitter = new Random(plan.seed, stream).next()
    return new ClientClock(timeline, { next: () => jitter })
  }
  const clock = clockFor(1)
  Object.assign(library.systemClock, { now: () => timeline.now, setTimer: clock.setTimer.bind(clock) })
  const server = new Server(plan, timeline, () => new library.VigilError('VIGIL_CONNECTION_LOST', 'Simulated.'))
  const connect = (): ReturnType<Server['connect']> => server.connect()
  const network = { protocol: 'h2', addresses: ['server'], limits: library.defaultLimits, dialMs: 0, connect } as const
  const transport = library.checkedTransport(network, clock, clock)
  const client = await library.createClient({ transport: { ...transport, checkClock: hasChecks ? clock : undefined } })
  const informers: Core.Informer[] = []
  const open = client.informer.bind(client)
  const informer = (resource: Core.Resource, options: object): Core.Informer => {
    const own = clockFor(2 + informers.length)
    const machine: Core.MachineFactory = (shared, ref, given) =>
      new library.WatchMachine({ ...shared, checkClock: shared.checkClock && own }, ref, { ...given, clock: own })
    informers.push(open(resource, { ...options, machine }))
    return informers.at(-1)!
  }

  const run: Run = { looks: [], arrivedAt: [], reconciledAt: [], errors: [], statuses: [], server }
  const awaited = Array.from({ length: plan.resources }, () => [] as { write: number; revision: number }[])
  const resourceOf = (index: number): Core.Resource => ({ group, version: 'v1', resource: pluralOf(index) })
  const key = { namespace: 'default', name: 'only' }
  const running = library.controller(Object.assign(client, { informer }), resourceOf(0), {
    clock,
    onError: error => run.errors.push(error),
    reconcile: () => void run.reconciledAt.push(timeline.now),
    watches: awaited.map((writes, index) => ({
      resource: resourceOf(index),
      map({ metadata }) {
        while (writes[0] && writes[0].revision <= Number(metadata.resourceVersion)) {
          run.arrivedAt[writes.shift()!.write] = timeline.now
        }
        return key
      },
    })),
  })

  for (const [write, { atMs, resource }] of plan.writes.entries()) {
    run.arrivedAt.push(Infinity)
    timeline.at(atMs, () => awaited[resource]!.push({ write, revision: server.write(resource) }))
  }
  const { replacement, outage } = plan
  for (let atMs = replacement?.everyMs ?? Infinity; atMs < plan.lastsMs; atMs += replacement!.everyMs) {
    timeline.at(atMs, () => server.replaceConnections(replacement!.how))
  }
  if (outage) {
    timeline.at(outage.atMs, () => server.replaceConnections('reset'))
    timeline.at(outage.atMs + outage.forMs, () => running.enqueue(key))
  }
  const look = (): void => {
    const statuses = informers.map(({ status }) => status)
    run.looks.push({
      atMs: timeline.now,
      isPaused: running.status.pausedBy !== null,
      reasons: new Set(statuses.flatMap(({ staleReason }) => staleReason ?? [])),
      bounds: new Set(statuses.map(({ lagBoundMs }) => lagBoundMs)),
      isFollowing: server.followedResources === plan.resources,
    })
    if (timeline.now + lookEveryMs < plan.lastsMs) timeline.after(lookEveryMs, look)
  }
  timeline.at(4000, look)

  let isOver = false
  timeline.at(plan.lastsMs, async () => {
    run.statuses.push(...informers.map(({ status }) => status))
    await running.close()
    await client.close()
    isOver = true
  })
  await timeline.run(() => isOver)
  return run
}
