import type { Clock } from '../api/clock.js'
import { invalidOption, type VigilError } from '../api/errors.js'
import { nodeHost } from '../transport/diagnostics.js'
import { Reporter } from '../watch/status/reporter.js'
import { forCaller } from './errors.js'
import { ADD, CHANGE, CONNECT, DELETE, ERROR, type ErrorCallback, UPDATE } from './types.js'

type Verb = ADD | UPDATE | DELETE | CONNECT | ERROR

const verbs: Verb[] = [ADD, UPDATE, DELETE, CONNECT, ERROR]

/** An informer's callbacks by verb. One that throws harms no other. */
export class Handlers {
  // The lists are replaced and never edited, so a handler may call `on` or `off` while they are being read.
  readonly #byVerb = new Map(verbs.map(verb => [verb, [] as readonly ErrorCallback[]]))
  readonly #toErrorHandlers: Reporter
  readonly #toWarnings: Reporter

  constructor(clock: Clock) {
    this.#toErrorHandlers = new Reporter(
      error => this.emit(ERROR, error),
      nodeHost,
      clock,
      () => 'watching',
    )
    this.#toWarnings = new Reporter(undefined, nodeHost, clock, () => 'watching')
  }

  add(verb: string, callback: ErrorCallback): void {
    const chosen = expand(verb)
    if (typeof callback !== 'function') throw invalidOption('on() takes a verb, then a function.')
    for (const each of chosen) this.#byVerb.set(each, [...this.#of(each), callback])
  }

  remove(verb: string, callback: ErrorCallback): void {
    for (const each of expand(verb)) {
      const first = this.#of(each).indexOf(callback)
      this.#byVerb.set(
        each,
        this.#of(each).filter((_, index) => index !== first),
      )
    }
  }

  emit(verb: Verb, value: unknown): void {
    const reporter = verb !== ERROR && this.hearsErrors ? this.#toErrorHandlers : this.#toWarnings
    for (const callback of this.#of(verb)) reporter.attempt(`"${verb}" handler`, () => callback(value))
  }

  get hearsErrors(): boolean {
    return this.#of(ERROR).length > 0
  }

  /** With no `error` handler, a failure that lasts becomes a process warning. */
  failed(error: VigilError): void {
    if (this.hearsErrors) this.emit(ERROR, forCaller(error))
    else this.#toWarnings.failure(error)
  }

  endEpisode(): void {
    this.#toWarnings.endEpisode()
  }

  #of(verb: Verb): readonly ErrorCallback[] {
    return this.#byVerb.get(verb)!
  }
}

function expand(verb: string): Verb[] {
  if (verb === CHANGE) return [ADD, UPDATE, DELETE]
  if (verbs.includes(verb as Verb)) return [verb as Verb]
  throw invalidOption(`Unknown verb: ${verb}. Use one of ${[CHANGE, ...verbs].join(', ')}.`)
}
