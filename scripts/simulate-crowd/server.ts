// One API server with many resources of one object each, behind Priority and Fairness. Every delay is fixed beforehand.
import type { VigilError } from '../../lib/api/errors.js'
import type { TransportRequest } from '../../lib/api/transport.js'
import type { ModelNetwork } from '../simulate/model/checked-transport.js'
import { mix, Random } from '../simulate/random.js'
import type { Timeline } from '../simulate/timeline.js'
import { Call } from './call.js'
import type { Plan, Spell } from './plan.js'

type Socket = ReturnType<ModelNetwork['connect']>

interface Collection {
  /** The revision of each write. */
  readonly log: number[]
  readonly watches: Set<Call>
  watchRequests: number
}

export const group = 'example.com'
export const pluralOf = (index: number): string => `r${index}s`

const bookmarkMs = 60_000

export class Server {
  dials = 0
  lists = 0
  /** When each of the transport's checks came, short watches aside. */
  readonly checks: number[] = []

  readonly #plan: Plan
  readonly #timeline: Timeline
  readonly #lost: () => VigilError
  readonly #collections: Collection[]
  readonly #sockets = new Set<Socket>()
  #revision = 0

  constructor(plan: Plan, timeline: Timeline, lost: () => VigilError) {
    this.#plan = plan
    this.#timeline = timeline
    this.#lost = lost
    this.#collections = Array.from({ length: plan.resources }, () => ({
      log: [++this.#revision],
      watches: new Set(),
      watchRequests: 0,
    }))
    // Leases keep a real store moving.
    const tick = (): void => void (this.#revision++, timeline.after(2000, tick))
    tick()
  }

  get followedResources(): number {
    return this.#collections.filter(({ watches }) => [...watches].some(call => !call.isCheck)).length
  }

  /** Returns the write's revision. */
  write(index: number): number {
    const { log, watches } = this.#collections[index]!
    log.push(++this.#revision)
    for (const call of watches) call.write({ type: 'MODIFIED', object: objectOf(index, this.#revision) })
    return this.#revision
  }

  connect(): Socket {
    const socket: Socket = {
      roundTripMs: () => 2 * this.#plan.latencyMs,
      onGoAway() {},
      onBreak() {},
      close: () => void this.#sockets.delete(socket),
      send: request => {
        const call = new Call(request, this.#timeline, this.#plan.latencyMs)
        this.#timeline.after(this.#plan.latencyMs, () => {
          if (this.#isDuring(this.#plan.outage)) socket.onBreak(this.#lost())
          else this.#admit(call, request)
        })
        return call
      },
    }
    this.dials++
    this.#sockets.add(socket)
    return socket
  }

  replaceConnections(how: 'GOAWAY' | 'reset'): void {
    for (const socket of [...this.#sockets]) {
      if (how === 'GOAWAY') socket.onGoAway()
      else socket.onBreak(this.#lost())
    }
  }

  #isDuring(spell: Spell | undefined): boolean {
    return spell !== undefined && this.#timeline.now >= spell.atMs && this.#timeline.now < spell.atMs + spell.forMs
  }

  #admit(call: Call, request: TransportRequest): void {
    const { path, query = {} } = request
    const index = Number(/\/r(\d+)s$/.exec(path)?.[1] ?? -1)
    if (call.isCheck && !query.watch) this.checks.push(this.#timeline.now)
    // A watch's luck must not depend on how many checks came before it.
    const turn = query.watch && !call.isCheck ? this.#collections[index]!.watchRequests++ : mix(this.#timeline.now)
    const strain = this.#plan.strains.find(each => this.#isDuring(each))
    if (!strain || (path === '/readyz' && !strain.refusesReadyz)) return this.#serve(call, request, index)
    const luck = new Random(mix(this.#plan.seed) + index, turn)
    this.#timeline.after(luck.between(strain.leastMs, strain.mostMs), () => {
      if (luck.chance(strain.refusedShare)) call.answer(429, 'Busy', { 'retry-after': `${strain.retryAfterSeconds}` })
      else this.#serve(call, request, index)
    })
  }

  #serve(call: Call, { path, query = {} }: TransportRequest, index: number): void {
    if (path === '/readyz') return call.answer(200, 'ok')
    if (index < 0) return call.answer(200, discovery(this.#plan.resources))
    if (query.watch) return this.#watch(call, index, Number(query.resourceVersion), Number(query.timeoutSeconds) * 1000)
    const revision = query.resourceVersionMatch ? Number(query.resourceVersion) : this.#revision
    const written = this.#collections[index]!.log.findLast(each => each <= revision)!
    if (!call.isCheck && !query.resourceVersionMatch) this.lists++
    const items = call.isCheck ? [] : [objectOf(index, written)]
    call.answer(200, { kind: `R${index}List`, metadata: { resourceVersion: String(revision) }, items })
  }

  #watch(call: Call, index: number, from: number, lifetimeMs: number): void {
    const { log, watches } = this.#collections[index]!
    const bookmark = (): void => {
      const reached = this.#plan.readsFromCache ? this.#revision : log.at(-1)!
      if (reached > from) call.write({ type: 'BOOKMARK', object: { metadata: { resourceVersion: String(reached) } } })
    }
    const tick = (): void => call.untilReleased(this.#timeline.after(bookmarkMs, () => (bookmark(), tick())))
    call.respond(200)
    for (const revision of log) if (revision > from) call.write({ type: 'MODIFIED', object: objectOf(index, revision) })
    watches.add(call)
    call.untilReleased(() => watches.delete(call))
    call.untilReleased(this.#timeline.after(lifetimeMs, () => (watches.delete(call), call.end())))
    tick()
  }
}

function objectOf(index: number, revision: number): object {
  const metadata = { name: 'only', namespace: 'default', uid: `uid-${index}`, resourceVersion: String(revision) }
  return { apiVersion: `${group}/v1`, kind: `R${index}`, metadata }
}

function discovery(count: number): object {
  const verbs = ['list', 'watch']
  const entry = (index: number): object => ({ name: pluralOf(index), kind: `R${index}`, namespaced: true, verbs })
  return { resources: Array.from({ length: count }, (_, index) => entry(index)) }
}
