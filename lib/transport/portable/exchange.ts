import type { Clock } from '../../api/clock.js'
import { abortedError, VigilError } from '../../api/errors.js'
import { onAbort } from '../../api/signals.js'
import { SilenceTimer } from '../../api/silence-timer.js'
import { type Link, type RawResponse, unguardedBoundMs, unguardedWatchMs } from '../../api/transport.js'
import { BodyQueue, type BodyProducer } from './body-queue.js'
import type { Outgoing } from './request.js'

/** What vouches for a connection while it lasts. */
export interface Liveness {
  readonly staleBoundMs: number
  readonly silentMs: number
}

export type Outcome = 'complete' | 'cancelled' | VigilError

/** How a protocol carries one exchange. */
export interface Carrier {
  resume(): void
  /** Called once, however the exchange ends: frees the stream. */
  release(outcome: Outcome): void
}

const graceMs = unguardedBoundMs - unguardedWatchMs

/** One attempt at a request, whatever the protocol: its response, its body, and its bound where PING gives none. */
export class Exchange implements BodyProducer {
  readonly response: Promise<RawResponse>
  /**
   * Why a failure before the response may be worth another attempt. The server did not read a request that was
   * `refused`, nor one `crowded-out` by others that it did take; a `reused` connection may have died before it.
   */
  setback: 'refused' | 'crowded-out' | 'reused' | undefined
  status: number | undefined
  /** Serves as `Link.request`. */
  request: Link['request']
  readonly #body: BodyQueue
  readonly #clock: Clock
  readonly #stream: Outgoing['stream']
  #head: { resolve(response: RawResponse): void; reject(error: VigilError): void } | undefined
  #carrier: Carrier | undefined
  #liveness: Liveness | undefined
  #boundMs: number | undefined
  #lifetimeMs: number | undefined
  #drainListeners: (() => void)[] | 'drained' | undefined
  #timer: SilenceTimer | undefined
  #unsubscribe: (() => void) | undefined
  #finished = false

  constructor({ signal, stream }: Outgoing, clock: Clock) {
    this.#clock = clock
    this.#stream = stream
    this.#body = new BodyQueue(this, signal)
    this.response = new Promise((resolve, reject) => (this.#head = { resolve, reject }))
    if (signal) this.#unsubscribe = onAbort(signal, () => this.finish(abortedError(signal)))
  }

  get finished(): boolean {
    return this.#finished
  }

  get answered(): boolean {
    return !this.#head
  }

  get #mayBeQuiet(): boolean {
    return this.#stream === 'log' || this.#stream === 'upgrade'
  }

  /** Hands the exchange to whatever holds it now: a queue of waiters, then a stream. */
  attach(carrier: Carrier, liveness?: Liveness): void {
    this.#carrier = carrier
    this.#liveness = liveness
  }

  respond(status: number, headers: RawResponse['headers']): void {
    this.status = status
    this.#head?.resolve({ status, headers, body: this.#body, link: this.#link() })
    this.#head = undefined
  }

  push(chunk: Uint8Array): boolean {
    return this.#body.push(chunk)
  }

  resume(): void {
    if (!this.#finished) this.#carrier?.resume()
  }

  cancel(): void {
    this.#release('cancelled')
  }

  /** With no failure, the body has arrived whole. Only the first call counts. */
  finish(failure?: VigilError): void {
    if (this.#finished) return
    if (failure) this.#head?.reject(failure)
    this.#body.finish(failure)
    this.#release(failure ?? 'complete')
  }

  /** Tells a watch that it should move to another connection. */
  drain(): void {
    const listeners = this.#drainListeners
    this.#drainListeners = 'drained'
    // Listeners run apart from the connection's own bookkeeping, which they may otherwise re-enter.
    if (Array.isArray(listeners)) for (const listener of listeners) queueMicrotask(listener)
  }

  /**
   * With no PING, fails the exchange when its reader has waited too long. A watch that the server ends after
   * `lifetimeMs` is overdue just after that; a reader who comes back later still gets time to take its backlog.
   * A log or an upgrade may be quiet for ever, so only the wait for its headers is bounded.
   */
  bound(lifetimeMs?: number, clock = this.#clock): void {
    if (this.#finished || this.#boundMs) return
    this.#lifetimeMs = lifetimeMs
    const boundMs = (this.#boundMs = lifetimeMs ? lifetimeMs + graceMs : unguardedBoundMs)
    const patienceMs = lifetimeMs ? graceMs : boundMs
    let dueAt = clock.now() + boundMs
    const deadline = (): number | undefined =>
      this.#head || (this.#body.waiting && !this.#mayBeQuiet) ? dueAt : undefined
    const timer = (this.#timer = new SilenceTimer(clock, deadline, () => {
      // A second attempt would double the bound.
      this.setback = undefined
      this.finish(silenceError(this.#stream === 'watch', boundMs))
    }))
    this.#body.onWait = () => {
      dueAt = Math.max(dueAt, clock.now() + patienceMs)
      timer.start()
    }
    timer.start()
  }

  #release(outcome: Outcome): void {
    if (this.#finished) return
    this.#finished = true
    this.#timer?.stop()
    this.#unsubscribe?.()
    const carrier = this.#carrier
    this.#carrier = this.#unsubscribe = undefined
    carrier?.release(outcome)
  }

  #link(): Link {
    return new Exchange.#Link(this)
  }

  static readonly #Link = class implements Link {
    readonly #exchange: Exchange

    constructor(exchange: Exchange) {
      this.#exchange = exchange
    }

    get staleBoundMs(): number {
      if (this.#exchange.#boundMs && this.#exchange.#mayBeQuiet) return Infinity
      return this.#exchange.#boundMs ?? this.#exchange.#liveness!.staleBoundMs
    }

    get silentMs(): number | undefined {
      return this.#exchange.#liveness?.silentMs
    }

    get lifetimeMs(): number | undefined {
      return this.#exchange.#lifetimeMs
    }

    get request(): Link['request'] {
      return this.#exchange.request
    }

    onDraining(listener: () => void): void {
      const listeners = this.#exchange.#drainListeners ?? []
      if (listeners === 'drained') listener()
      else this.#exchange.#drainListeners = listeners.concat(listener)
    }
  }
}

/** Whether an exchange or a connection ended because the server went silent. */
export function isSilence(outcome: Outcome | undefined): outcome is VigilError {
  return typeof outcome === 'object' && (outcome.code === 'VIGIL_CONNECTION_DEAD' || outcome.code === 'VIGIL_IDLE')
}

function silenceError(isWatch: boolean, boundMs: number): VigilError {
  return new VigilError(
    isWatch ? 'VIGIL_IDLE' : 'VIGIL_CONNECTION_DEAD',
    `The server went silent on a connection that has no PING, where ${boundMs} ms is the limit.`,
  )
}
