import { onAbort } from '../../lib/api/signals.js'
import type { RawResponse, TransportRequest } from '../../lib/api/transport.js'
import type { Machine } from './machine.js'
import { answer, type Answer, frameOf, refusal, type Request, routeOf } from './server.js'
import type { Change } from './store.js'
import { holderOf, troubleMs, type World } from './world.js'

/** No Lease can fence off a write that is under way for longer than this while the Lease changes hands. */
const promptMs = 4000
const bookmarkMs = 60_000

const encode = (value: object): Uint8Array => new TextEncoder().encode(`${JSON.stringify(value)}\n`)

type OnSend = (request: Request, fault: string | false) => void

/** One process's way to the server, as a `Transport`. */
export class Network {
  /** Until then, nothing gets through. */
  cutUntil = 0
  readonly #world: World
  readonly #machine: Machine
  readonly #onSend: OnSend
  readonly #faultRate: number

  constructor(world: World, machine: Machine, onSend: OnSend = () => {}) {
    this.#world = world
    this.#machine = machine
    this.#onSend = onSend
    this.#faultRate = world.random.pick([0.01, 0.05, 0.1])
  }

  request(request: TransportRequest): Promise<RawResponse> {
    const { signal, query } = request
    const { random, timeline, store, count } = this.#world
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      onAbort(signal, () => reject(signal?.reason))
      const latencyMs = (): number => random.spread(1, 200)
      const lose = (afterMs: number): void => void this.#machine.after(afterMs, () => reject(new Error('cut')))
      const reply = ([status, body]: Answer): void => {
        const chunks = async function* (): AsyncGenerator<Uint8Array> {
          yield encode(body)
        }
        this.#machine.after(latencyMs(), () => resolve({ status, headers: {}, body: chunks() }))
      }

      const fault = this.#isFaulty(3) && random.pick(['lost request', 'lost answer', 'late write', 'throttled'])
      this.#onSend(request, fault)
      if (timeline.now < this.cutUntil) return lose(6000)
      if (fault) count(`fault: ${fault}`)
      if (fault === 'throttled') return reply(refusal(429, 'TooManyRequests', { retryAfterSeconds: 1 }))
      if (fault && (request.method ?? 'GET') !== 'GET' && fault !== 'lost request') {
        this.#landUnanswered(request, fault === 'lost answer' ? 0 : random.spread(100, 30_000))
      }
      if (fault) return lose(latencyMs())
      timeline.after(latencyMs(), () => {
        if (!query?.watch || query.sendInitialEvents) return reply(answer(store, request))
        if (store.revisionOf(String(query.resourceVersion)) < store.compactedAt) return reply(refusal(410, 'Expired'))
        const body = this.#watch(request)
        this.#machine.after(latencyMs(), () => resolve({ status: 200, headers: {}, body }))
      })
    })
  }

  #isFaulty(weight: number): boolean {
    const { timeline, random } = this.#world
    return timeline.now < troubleMs && random.chance(this.#faultRate * weight)
  }

  /** Only a create may come after `lateWriteMs`: nothing protects any other write from that. */
  #landUnanswered(request: Request, delayMs: number): void {
    const world = this.#world
    const holder = holderOf(world)
    const sentAt = world.store.revision
    if (request.method !== 'POST' || routeOf(request).plural !== 'children') delayMs = Math.min(delayMs, promptMs)
    world.lateWrites++
    world.timeline.after(delayMs, () => {
      world.lateWrites--
      const isHandover = ({ plural, after }: Change): boolean =>
        plural === 'leases' && after?.spec?.holderIdentity !== holder
      if (delayMs <= promptMs || !world.store.changes.slice(sentAt - 1).some(isHandover)) answer(world.store, request)
    })
  }

  #watch(request: TransportRequest): AsyncIterable<Uint8Array> {
    const { store, timeline, random, count } = this.#world
    const { resourceVersion, timeoutSeconds, allowWatchBookmarks } = request.query!
    const arrived: (Uint8Array | Error | null)[] = []
    let wake = (): void => {}
    let dueAt = 0
    let isOpen = true
    const send = (chunk: Uint8Array | Error | null): void => {
      // A watch may lag by seconds, and nothing shows it.
      dueAt = Math.max(dueAt, this.cutUntil, timeline.now + (this.#isFaulty(3) ? random.spread(100, 20_000) : 5))
      inTransit.push(chunk)
      this.#machine.after(dueAt - timeline.now, () => (arrived.push(inTransit.shift()!), wake()))
    }
    const inTransit: typeof arrived = []
    const close = (last: Error | null): void => {
      if (isOpen) send(last)
      isOpen = false
      store.listeners.delete(onChange)
    }
    const onChange = (change: Change): void => {
      const frame = isOpen && frameOf(store, request, change)
      if (!frame) return
      if (!this.#isFaulty(1)) return send(encode(frame))
      count('fault: broken watch')
      close(new Error('reset'))
    }
    const bookmark = (): void => {
      if (!isOpen) return
      send(encode({ type: 'BOOKMARK', object: { metadata: { resourceVersion: store.versionOf(store.revision) } } }))
      timeline.after(bookmarkMs, bookmark)
    }
    store.listeners.add(onChange)
    store.changes.slice(store.revisionOf(String(resourceVersion)) - 1).forEach(onChange)
    if (allowWatchBookmarks) timeline.after(bookmarkMs, bookmark)
    timeline.after(Number(timeoutSeconds) * 1000, () => close(null))
    onAbort(request.signal, () => close(null))

    return (async function* () {
      for (;;) {
        while (arrived.length === 0) await new Promise<void>(resolve => (wake = resolve))
        const chunk = arrived.shift()
        if (chunk instanceof Error) throw chunk
        if (!chunk) return
        yield chunk
      }
    })()
  }
}
