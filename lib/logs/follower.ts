import { type Clock, sleep } from '../api/clock.js'
import { amend, asNetworkError, type VigilError } from '../api/errors.js'
import type { Guard } from '../api/guard.js'
import { LineSplitter } from './lines.js'
import type { Lives } from './lives.js'
import { kubeletError, type LogRequests } from './requests.js'
import type { Slots } from './slots.js'
import type { Action, Delivery, Input, State } from './state.js'
import { next } from './transitions.js'
import type { LogSource } from './types.js'

/** What the followers of one call share. */
export interface Surroundings {
  readonly clock: Clock
  readonly requests: LogRequests
  readonly slots: Slots
  readonly maxLineLength: number
  readonly maxRetryAfterMs: number
  /** Resolves once its followers have been told of the pod as the server has it now. */
  checkPod(source: LogSource, signal: AbortSignal): Promise<void>
  /** Resolves once the consumer has taken them. */
  deliver(follower: Follower, deliveries: Delivery[]): Promise<void>
  report(error: VigilError): void
  fail(error: VigilError): void
  /** The follower's step has changed. */
  moved(follower: Follower): void
}

/** Does what the machine asks for one container, and tells it what came of that. It decides nothing. */
export class Follower {
  readonly uid: string
  /** Since when the log has not been read for want of a stream. */
  staleSince: number | null = null
  readonly #around: Surroundings
  #state: State
  #work = new AbortController()
  #body: Guard<Uint8Array> | undefined
  #cancelTimer: (() => void) | undefined
  #delivered: Promise<void> | undefined
  #isHeld = false

  constructor(uid: string, state: State, around: Surroundings) {
    this.uid = uid
    this.#state = state
    this.#around = around
  }

  get state(): State {
    return this.#state
  }

  see(lives: Lives): void {
    this.#take({ type: 'pod', lives })
  }

  stop(): void {
    this.#state = { ...this.#state, step: { is: 'done' } }
    this.#close()
  }

  #take(input: Input): void {
    const { clock, requests, maxRetryAfterMs, slots } = this.#around
    const was = this.#state.step.is
    if (was === 'done') return
    const context = { now: requests.now, jitter: clock.random(), hasWorked: requests.hasWorked, maxRetryAfterMs }
    const { state, deliveries, actions } = next(this.#state, input, context)
    this.#state = state
    if (deliveries.length > 0) this.#delivered = this.#around.deliver(this, deliveries)
    for (const action of actions) this.#act(action)
    const { is } = state.step
    if (is === was) return
    const isIdle = is === 'waiting' || is === 'done'
    if (isIdle) slots.release(this)
    if (isIdle || is === 'reading') this.staleSince = null
    else this.staleSince ??= clock.wallTime()
    this.#around.moved(this)
  }

  #act(action: Action): void {
    const { clock, requests, slots } = this.#around
    const { source } = this.#state.settings
    switch (action.do) {
      case 'close':
        return this.#close()
      case 'open':
        return this.#run('stream', async signal => {
          await Promise.all([slots.acquire(this), this.#delivered])
          const { body, guarded } = await requests.open(source, action.query, signal)
          if (!signal.aborted) this.#body = body
          return { type: 'opened', guarded }
        })
      case 'read':
        return this.#run('stream', signal => this.#read(this.#body!, signal))
      case 'peek':
        return this.#run('peek', async signal => {
          await slots.acquire(this)
          return { type: 'peeked', line: await requests.peek(source, action.query, signal) }
        })
      case 'checkPod':
        return this.#run('peek', async signal => {
          if (action.delayMs > 0) await sleep(clock, action.delayMs, signal)
          await this.#around.checkPod(source, signal)
          return { type: 'podChecked' }
        })
      case 'setTimer':
        this.#cancelTimer?.()
        this.#cancelTimer = clock.setTimer(() => this.#take({ type: 'timer', isHeld: this.#isHeld }), action.delayMs)
        return
      default: {
        const message = `Cannot read the log of ${source.container} in ${source.namespace}/${source.pod}. ${action.error.message}`
        this.#around[action.do](amend(action.error, { message, fatal: action.do === 'fail' }))
      }
    }
  }

  /** Work that the machine has closed meanwhile comes to nothing. */
  #run(of: 'stream' | 'peek', work: (signal: AbortSignal) => Promise<Input>): void {
    const { signal } = this.#work
    void work(signal)
      .catch((thrown: unknown): Input => ({ type: 'failed', error: asNetworkError(thrown), of }))
      .then(input => signal.aborted || this.#take(input))
  }

  /** Reads no more until the consumer has taken the last lines, which is the backpressure. */
  async #read(body: Guard<Uint8Array>, signal: AbortSignal): Promise<Input> {
    const splitter = new LineSplitter(this.#around.maxLineLength)
    for await (const chunk of body) {
      signal.throwIfAborted()
      this.#take({ type: 'lines', lines: splitter.push(chunk) })
      this.#isHeld = true
      await this.#delivered
      this.#isHeld = false
    }
    const { tail, unstamped } = splitter.end()
    if (unstamped) throw kubeletError(unstamped)
    return { type: 'ended', bytes: splitter.bytes, tail }
  }

  #close(): void {
    this.#cancelTimer?.()
    this.#work.abort()
    this.#work = new AbortController()
    this.#body = undefined
  }
}
