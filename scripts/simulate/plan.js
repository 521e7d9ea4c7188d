import { faults } from './model/faults.js'
import { Random } from './random.js'

export const namespaces = ['east', 'west', 'north']
export const waysToStop = ['close', 'signal', 'client', 'return']

/** Everything that a seed decides before its run starts. */
export function planOf(seed) {
  const random = new Random(seed, 0)
  const custom = random.chance(0.5)
  const troubleMs = random.chance(0.06) ? 700_000 : random.spread(10_000, 150_000)
  const moment = () => (random.chance(0.15) ? random.between(0, 300) : random.between(0, troubleMs))
  const plan = {
    troubleMs,
    names: random.spread(1, 10),
    server: serverOf(random, custom),
    wire: wireOf(random, custom),
    resource: random.pick(custom ? customResources : builtInResources),
    options: optionsOf(random),
    consumer: random.pick(['watch', 'watch', 'informer']),
    pace: random.pick(['fast', 'fast', 'uneven', 'slow', 'stalling']),
    wrapsSource: random.chance(0.15),
    overridesNext: random.chance(0.15),
    maxConcurrentLists: random.pick([undefined, undefined, 1, 2]),
    listensToStatus: random.chance(0.5),
    listensToErrors: random.chance(0.85),
    bursts: random.several(2, 10, () => ({
      atMs: moment(),
      writes: random.spread(1, 25),
      gapMs: random.spread(1, 900),
    })),
    relists: random.chance(0.35) ? random.several(1, 3, () => cueOf(random, moment())) : [],
    restarts: random.chance(0.45) ? random.several(1, 3, () => restartOf(random, moment())) : [],
  }
  if (plan.wire.kindFirst && random.chance(0.2)) plan.limits = { maxListBufferBytes: random.spread(500, 5000) }
  if (plan.consumer === 'watch' && random.chance(0.2)) {
    Object.assign(plan.options, { ack: 'manual', ackWindow: random.spread(1, 30) })
  }
  plan.namespacesChange = plan.options.namespaceSelector !== undefined
  plan.faults = faultsOf(random, plan, moment)
  // Only its own connection pins a check to the replica that a watch is on.
  const isPinned = plan.wire.protocol === 'h2' && !plan.faults.some(({ name }) => name.startsWith('GOAWAY'))
  plan.wire.balanced = plan.wire.checked && isPinned && random.chance(0.3)
  plan.packed = new Random(seed, 3).chance(0.4)
  if (random.chance(0.01)) return healthyHour(random, plan)
  return random.chance(0.09) ? withOneTimedFault(random, plan) : plan
}

const builtInResources = ['pods', 'po', { apiVersion: 'v1', kind: 'Pod' }, { version: 'v1', resource: 'pods' }]
const customResources = [
  'widgets',
  'widgets.example.com',
  { apiVersion: 'example.com/v1', kind: 'Widget' },
  '/apis/example.com/v1/widgets',
]

function serverOf(random, custom) {
  return {
    custom,
    replicas: random.pick([1, 2, 2, 3]),
    readsFromCache: random.chance(0.7),
    versions: random.pick(['numeric', 'huge', 'opaque']),
    bookmarkMs: random.pick([60_000, 60_000, 7000, null]),
    ignoresLimit: random.chance(0.15),
    emptyPages: random.chance(0.2),
    honoursShards: random.chance(0.5),
    streamingLists: random.pick(['served', 'served', 'refused', 'failing', 'ignored']),
    aggregatedDiscovery: random.chance(0.7),
    explainsExactFuture: random.chance(0.7),
    futureWaitMs: random.pick([0, 3000]),
    watchBufferBytes: random.pick([3000, Infinity]),
  }
}

function wireOf(random, custom) {
  const protocol = random.pick(['h2', 'h2', 'h2', 'http/1.1', 'bare'])
  return {
    protocol,
    checked: protocol !== 'bare' && random.chance(0.7),
    latencyMs: random.spread(1, 120),
    layout: random.pick(['lines', 'lines', 'lines', 'lines', 'crlf', 'joined', 'pretty', 'escaped']),
    kindFirst: !custom && random.chance(0.8),
    maxChunkBytes: random.chance(0.02) ? 8 : random.pick([150, 700, 4000, 65_536]),
    nodeBuffers: random.chance(0.7),
    ascii: random.chance(0.5),
  }
}

function optionsOf(random) {
  const sometimes = (probability, options) => random.chance(probability) && options
  const namespace = random.pick([undefined, undefined, 'east', 'east', namespaces.slice(0, random.between(1, 3))])
  const count = random.between(2, 3)
  const pollIntervalMs = random.chance(0.08) ? random.spread(3000, 30_000) : 0
  return {
    namespace,
    ...sometimes(namespace ? 0 : 0.25, { namespaceSelector: 'tier=web' }),
    ...sometimes(0.35, { labelSelector: random.pick(['tier=web', 'tier!=db']) }),
    ...sometimes(0.15, { fieldSelector: 'status.phase!=Failed' }),
    ...sometimes(namespace ? 0.06 : 0, { name: 'item-0' }),
    ...sometimes(0.2, { shard: { index: random.between(0, count - 1), count } }),
    ...sometimes(0.75, { pageSize: random.spread(1, 8) }),
    ...sometimes(0.3, { omitManagedFields: true }),
    ...(pollIntervalMs ? { pollIntervalMs } : sometimes(0.3, { streamingList: true })),
    ...sometimes(0.3, { maxLagMs: pollIntervalMs + random.pick([5000, 10_000, random.spread(5000, 100_000)]) }),
    ...sometimes(0.12, { relistIntervalMs: random.between(20_000, 90_000) }),
    ...sometimes(0.2, { idleTimeoutMs: random.between(12_000, 40_000) }),
    ...sometimes(0.5, { startAttempts: Infinity }),
  }
}

/** When the program acts. From inside a callback, it waits for the next such call. */
function cueOf(random, atMs) {
  return { atMs, from: random.pick(['outside', 'outside', 'transition', 'transition', 'error', 'status', 'event']) }
}

function restartOf(random, atMs) {
  return { ...cueOf(random, atMs), how: random.pick(waysToStop), downMs: random.spread(1, 30_000) }
}

function faultsOf(random, plan, moment) {
  const possible = Object.keys(faults).filter(name => faults[name].suits?.(plan) ?? true)
  const chosen = []
  for (let left = random.between(0, 7); left > 0; left--) {
    const name = random.pick(possible)
    if (faults[name].once && chosen.some(fault => fault.name === name)) continue
    // Faults that crowd together, or around a relist or a restart, reach the states that last only a moment.
    const others = [...chosen, ...plan.relists, ...plan.restarts].map(each => each.atMs + (each.downMs ?? 0))
    const near = others.length > 0 && random.chance(0.5)
    const { leastMs = 200 } = faults[name]
    // Some must outlast the default bound on lag.
    const forMs = plan.troubleMs > 150_000 && random.chance(0.5) ? 300_000 : random.spread(leastMs, 90_000)
    const wantedMs = near ? Math.max(0, random.pick(others) + random.between(-500, 1500)) : moment()
    const atMs = Math.min(wantedMs, plan.troubleMs - leastMs)
    chosen.push({
      name,
      atMs,
      forMs: Math.min(forMs, plan.troubleMs - atMs),
      only: random.pick([undefined, undefined, undefined, 'list', 'watch', 'probe', 'check']),
      share: random.pick([1, 1, 0.5]),
    })
  }
  return chosen.sort((a, b) => a.atMs - b.atMs)
}

/** Nothing goes wrong, so nothing may be reported and nothing may move. */
function healthyHour(random, plan) {
  const { relistIntervalMs, ack, ackWindow, ...options } = plan.options
  const gapMs = random.pick([Infinity, 600_000, 60_000, 5000])
  return {
    ...plan,
    healthy: true,
    namespacesChange: false,
    troubleMs: 3_600_000,
    options,
    server: { ...plan.server, streamingLists: 'served', watchBufferBytes: Infinity },
    wire: { ...plan.wire, maxChunkBytes: 4000 },
    limits: undefined,
    pace: 'fast',
    bursts: gapMs === Infinity ? [] : [{ atMs: 0, writes: Infinity, gapMs }],
    relists: [],
    restarts: [],
    faults: [],
  }
}

/** The conditions under which recovery has a promised time: HTTP/2, a consumer that keeps up, nothing else amiss. */
function withOneTimedFault(random, plan) {
  const name = random.pick(Object.keys(faults).filter(each => faults[each].recoveryMs ?? faults[each].escapeMs))
  const { streamingList, relistIntervalMs, pageSize, pollIntervalMs, namespaceSelector, ack, ackWindow, ...options } =
    plan.options
  const { begin, escapeMs } = faults[name]
  const atMs = random.between(3000, 23_000)
  const forMs = begin ? 0 : escapeMs ? escapeMs + 5000 : random.spread(3000, 30_000)
  const wire = { ...plan.wire, protocol: 'h2', balanced: false, latencyMs: random.between(1, 20) }
  return {
    ...plan,
    timed: true,
    namespacesChange: false,
    troubleMs: atMs + forMs + 15_000,
    options,
    server: escapeMs ? { ...plan.server, replicas: random.pick([1, 2, 2, 3]), readsFromCache: true } : plan.server,
    wire: escapeMs ? { ...wire, checked: true, protocol: random.pick(['h2', 'h2', 'http/1.1']) } : wire,
    pace: 'fast',
    bursts: [{ atMs: atMs - 2000, writes: 30, gapMs: (forMs + 4000) / 15 }],
    relists: [],
    restarts: [],
    faults: [{ name, atMs, forMs, share: 1 }],
  }
}
