import type { Clock } from '../../api/clock.js'
import { VigilError } from '../../api/errors.js'

/** A time on both clocks: the steady one stands still while the machine sleeps, and the other may be set back. */
export interface Moment {
  readonly steady: number
  readonly wall: number
}

export const momentOf = (clock: Clock): Moment => ({ steady: clock.now(), wall: clock.wallTime() })

export function notLeader(why: string): VigilError {
  return new VigilError('VIGIL_NOT_LEADER', `This process does not hold the lease: ${why}.`)
}

/** One unbroken time as leader. It ends `deadlineMs` after the last accepted renewal was sent, and never revives. */
export class Term {
  readonly #controller = new AbortController()
  readonly #clock: Clock
  readonly #deadlineMs: number
  #renewedAt!: Moment
  #cancelTimer: (() => void) | undefined

  constructor(clock: Clock, deadlineMs: number, sentAt: Moment) {
    this.#clock = clock
    this.#deadlineMs = deadlineMs
    this.renewed(sentAt)
  }

  /** Reading it looks at the time, since a process that was frozen may run other code before its timers. */
  get signal(): AbortSignal {
    if (this.#leftMs() <= 0) this.#expire()
    return this.#controller.signal
  }

  renewed(sentAt: Moment): void {
    this.#renewedAt = sentAt
    this.#cancelTimer?.()
    this.#cancelTimer = this.#clock.setTimer(() => this.#expire(), Math.max(this.#leftMs(), 0))
  }

  end(reason: VigilError): void {
    this.#cancelTimer?.()
    this.#controller.abort(reason)
  }

  #expire(): void {
    if (this.#controller.signal.aborted) return
    this.end(notLeader(`it was not renewed within ${this.#deadlineMs} ms`))
  }

  #leftMs(): number {
    const now = momentOf(this.#clock)
    return this.#deadlineMs - Math.max(now.steady - this.#renewedAt.steady, now.wall - this.#renewedAt.wall)
  }
}
