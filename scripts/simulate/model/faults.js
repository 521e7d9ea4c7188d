import { halfLine, statusOf } from './documents.js'

const shortestRestoreMs = 3000

/**
 * The catalogue. A fault has any of:
 * - `begin(world)`: a blow at one moment;
 * - `during(world, forMs)`: the start of a spell, which may return what ends it;
 * - `meet(world, exchange)`: what a request meets in that spell; true if it is not to be served;
 * - `suits(plan)`, `once` and `leastMs`: which plans may have it, how often and for how long;
 * - `recoveryMs`: how soon after its end the view is promised to be current, if nothing else is amiss;
 * - `escapeMs`: how soon after its start the same is promised, with a healthy replica one dial away.
 */
export const faults = {
  'dead connection': { begin: ({ network }) => network.kill(), recoveryMs: 6000 },
  'dead in mid-body': midBody(({ network }) => network.kill()),
  reset: { begin: ({ network }) => network.reset(), recoveryMs: 1000 },
  'reset in mid-body': midBody((_, exchange) => exchange.reset()),
  'cut in mid-body': midBody((_, exchange) => exchange.cut()),
  'refused connections': { during: ({ network }) => network.reset(), meet: refuseConnection, recoveryMs: 3000 },
  GOAWAY: { begin: ({ network }) => network.goAway(), suits: isHttp2 },
  'GOAWAY on every request': {
    during: ({ network }) => network.goAway(),
    meet: ({ network }) => network.goAway(),
    suits: isHttp2,
  },
  'silent streams': { begin: ({ network }) => network.exchanges.forEach(silence) },
  'silent in mid-body': midBody((_, exchange) => silence(exchange)),
  'no answer': { during: endWatches, meet: (_, exchange) => silence(exchange) },
  'held headers': {
    during(world) {
      endWatches(world)
      return () => world.network.exchanges.forEach(releaseHeaders)
    },
    meet: (_, exchange) => void (exchange.holdsHeaders = Boolean(exchange.query.watch)),
  },
  'clean end': { begin: endWatches },
  'empty watches': {
    during: endWatches,
    meet(_, exchange) {
      if (!exchange.query.watch) return false
      exchange.respond(200)
      exchange.end()
      return true
    },
  },
  compaction: { begin: ({ store }) => store.compact() },
  'restart that loses history': {
    during(world) {
      goDown(world)
      return () => world.store.compact()
    },
    meet: refuseConnection,
  },
  'every version expired': expiring(exchange => exchange.purpose === 'watch'),
  'every continue token expired': expiring(exchange => exchange.query.continue),
  401: refusing([401]),
  403: refusing([403]),
  404: refusing([404]),
  429: refusing([429]),
  '5xx': refusing([500, 500, 502, 503, 504]),
  'bad frame': { begin: ({ server }) => server.watches.forEach(exchange => server.sendBadFrame(exchange)) },
  'half a line': { begin: ({ server }) => server.watches.forEach(exchange => sendHalfLine(server, exchange)) },
  'event that is always a bad frame': { begin: ({ workload }) => workload.write({ poisoned: true }) },
  'answer that is no list': {
    during: ({ store }) => store.compact(),
    meet({ random }, exchange) {
      if (exchange.purpose !== 'list' || exchange.query.watch) return false
      exchange.respond(200)
      exchange.write(random.pick(['<html>Sign in</html>', '{}', JSON.stringify(statusOf(500)), '{"items":[3]}']))
      exchange.end()
      return true
    },
  },
  'etcd restore': { during: restore, once: true, leastMs: shortestRestoreMs, recoveryMs: 10_000 },
  'CRD deleted and recreated': { during: removeDefinition, once: true, suits: plan => plan.server.custom },
  // A server that reads from etcd gives no sign that its cache lags.
  'lagging cache': { during: lagCache, once: true, escapeMs: 15_000, suits: plan => plan.server.readsFromCache },
  'replica without its store': { during: loseStore, once: true, escapeMs: 15_000 },
  'gateway without its upstream': { during: loseUpstream, once: true, escapeMs: 15_000 },
  'replica shutting down': { during: shutDown, once: true, escapeMs: 15_000 },
  'slow link': { during: slowDownLink, once: true },
}

/** Runs one fault of the plan, and calls `onOver` when it has passed. */
export function inflict(world, { name, forMs, only, share }, onOver) {
  const { network, random, timeline } = world
  const { begin, during, meet } = faults[name]
  world.count(`fault: ${name}`)
  world.note?.(`FAULT ${name}${begin ? '' : ` for ${forMs} ms`}`)
  if (begin) {
    begin(world)
    return onOver()
  }
  const intercept = exchange => (!only || exchange.purpose === only) && random.chance(share) && meet(world, exchange)
  if (meet) network.interceptors.add(intercept)
  const finish = during(world, forMs)
  timeline.after(forMs, () => {
    world.note?.(`FAULT ${name} is over`)
    network.interceptors.delete(intercept)
    finish?.()
    onOver()
  })
}

function isHttp2(plan) {
  return plan.wire.protocol === 'h2'
}

function endWatches({ server }) {
  for (const exchange of server.watches) exchange.end()
}

/** A proxy goes on answering PING, so only the idle timer can tell. */
function silence(exchange) {
  return (exchange.muted = exchange.silenced = true)
}

function sendHalfLine(server, exchange) {
  exchange.silenced = true
  server.sendBadFrame(exchange, halfLine)
}

function releaseHeaders(exchange) {
  exchange.holdsHeaders = false
  exchange.send()
}

function refuseConnection(_, exchange) {
  const { socket, errors } = exchange
  exchange.fail(errors.refused())
  if (socket.exchanges.size === 0 && !socket.dead) socket.onBreak(errors.refused())
  return true
}

/** A server that shuts down may end its watches cleanly. */
function goDown(world) {
  if (world.random.chance(0.5)) return world.network.reset()
  endWatches(world)
}

function midBody(action) {
  const meet = (world, exchange) =>
    exchange.afterBytes(world.random.spread(1, 2000) - 1, () => {
      world.note?.(`${exchange} breaks in mid-body`)
      action(world, exchange)
    })
  return {
    during(world) {
      for (const exchange of world.network.exchanges) meet(world, exchange)
    },
    meet,
  }
}

function expiring(applies) {
  return {
    during(world) {
      world.store.compact()
      endWatches(world)
    },
    meet({ server }, exchange) {
      if (applies(exchange)) server.expire(exchange)
      return applies(exchange)
    },
  }
}

function refusing(codes) {
  const meet = ({ random, server }, exchange) => {
    const code = random.pick(codes)
    const canWait = (code === 429 || code === 503) && random.chance(0.6)
    server.refuse(exchange, statusOf(code), {
      inStream:
        exchange.answeredAt !== undefined || (Boolean(exchange.query.watch) && code > 404 && random.chance(0.3)),
      retryAfterSeconds: canWait ? random.pick([1, 1, 5, 30, 3600]) : undefined,
      text: random.pick([undefined, undefined, 'Too many requests', '<html>Try later</html>']),
    })
    return true
  }
  return { during: endWatches, meet }
}

/** The backup is taken now. The server stops later in the spell, and comes back at its end without what followed. */
function restore(world, forMs) {
  const { network, plan, random, store, timeline } = world
  const putBack = store.backUp()
  const refuse = exchange => refuseConnection(world, exchange)
  timeline.after(random.between(0, forMs - shortestRestoreMs), () => {
    world.note?.('the server stops for a restore')
    network.interceptors.add(refuse)
    goDown(world)
    endWatches(world)
    // A known limit: if GOAWAY moves a watch off a stream that was silent all through a restore, no failure ever shows.
    if (!plan.faults.some(({ name }) => name.startsWith('GOAWAY'))) return
    for (const exchange of [...network.exchanges]) if (exchange.muted) exchange.fail(exchange.errors.lost())
  })
  return () => {
    putBack()
    for (const replica of world.server.replicas) replica.restart()
    if (random.chance(0.5)) store.compacted = store.revision
    network.interceptors.delete(refuse)
  }
}

/** Changes the replica in use, or now and then all of them, and returns what undoes that. */
function impair({ network, plan, random, server, note }, conditions, onHealed) {
  const inUse = [...network.exchanges].find(exchange => !exchange.query.kubevigil)?.replica ?? server.replicas[0]
  const replicas = !plan.timed && random.chance(0.2) ? server.replicas : [inUse]
  const sound = Object.fromEntries(Object.keys(conditions).map(name => [name, inUse[name]]))
  note?.(`${replicas.map(replica => replica.name)}: ${JSON.stringify(conditions)}`)
  for (const replica of replicas) replica.change(conditions)
  return () => {
    for (const replica of replicas) {
      replica.change(sound)
      onHealed?.(replica)
    }
  }
}

function lagCache(world) {
  const { network, plan, random, server } = world
  const heal = impair(world, { lagMs: random.spread(plan.timed ? 6000 : 500, 200_000) })
  // A failover may land on a cache that is behind the watch's own version.
  if (!plan.timed && random.chance(0.5)) {
    for (const replica of server.replicas) if (replica.lagMs > 0) replica.fallBack(random.between(1, 50))
    network.reset()
  }
  return heal
}

function loseStore(world) {
  return impair(world, { hasStore: false })
}

function loseUpstream(world) {
  const { network, random } = world
  return impair(world, { hasUpstream: false }, replica => {
    if (random.chance(0.5)) network.reset(replica)
    network.thaw(replica)
  })
}

function shutDown(world) {
  return impair(world, { isShuttingDown: true }, replica => world.network.reset(replica))
}

function slowDownLink({ network, random }) {
  network.slowLink = { bytesPerSecond: random.spread(20, 2000), delayMs: random.spread(100, 1500) }
  return () => (network.slowLink = undefined)
}

function removeDefinition(world) {
  const { plan, random, server, store } = world
  const pinned = typeof plan.resource !== 'string' || plan.resource.startsWith('/')
  // Sometimes the objects stay, and only their version is no longer served.
  if (random.chance(0.7)) for (const record of [...store.objects.values()]) store.delete(record)
  server.servedVersion = undefined
  server.definitionChanged = true
  endWatches(world)
  return () => {
    server.servedVersion = pinned ? 'v1' : random.pick(['v1', 'v2'])
    store.compact()
  }
}
