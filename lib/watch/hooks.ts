import type { VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import type { RequestDraft, RequestPurpose } from '../source/collection.js'
import type { Source } from '../source/types.js'
import { defaultVerdict, type DelayContext, type Verdict } from './policy.js'
import type { Reporter } from './status/reporter.js'

/** A subclass's hooks, as they are written. */
export interface Hooks {
  classify(error: VigilError): Verdict
  chooseDelayMs(context: DelayContext): number
  buildRequest(draft: RequestDraft, purpose: RequestPurpose): RequestDraft
  createSource(standard: Required<Source>): Source
}

const longestDelayMs = 3_600_000

/** The same hooks, made safe: one that throws or answers nonsense is reported, and the default serves. */
export class GuardedHooks implements Hooks {
  readonly #hooks: Hooks
  readonly #reporter: Reporter

  constructor(hooks: Hooks, reporter: Reporter) {
    this.#hooks = hooks
    this.#reporter = reporter
  }

  classify(error: VigilError): Verdict {
    const isVerdict = (answer: Verdict): boolean => ['retry', 'relist', 'fail'].includes(answer)
    return this.#ask('classify', [error], '"retry", "relist" or "fail"', isVerdict) ?? defaultVerdict(error)
  }

  chooseDelayMs(context: DelayContext): number {
    const isDelay = (answer: number): boolean => Number.isFinite(answer) && answer >= 0
    const delayMs = this.#ask('chooseDelayMs', [{ ...context }], 'a finite number from 0', isDelay)
    return Math.min(delayMs ?? context.suggestedMs, longestDelayMs)
  }

  buildRequest(draft: RequestDraft, purpose: RequestPurpose): RequestDraft {
    // A copy, so that a hook that edits it and then throws leaves the default whole.
    const copy = { path: draft.path, query: { ...draft.query }, headers: { ...draft.headers } }
    const isDraft = (answer: RequestDraft): boolean => isRecord(answer) && typeof answer.path === 'string'
    return this.#ask('buildRequest', [copy, purpose], '{ path, query, headers }', isDraft) ?? draft
  }

  createSource(standard: Required<Source>): Source {
    const isSource = (answer: Source): boolean =>
      [answer?.list, answer?.watch].every(each => typeof each === 'function')
    return this.#ask('createSource', [{ ...standard }], '{ list, watch, probe }', isSource) ?? standard
  }

  #ask<Name extends keyof Hooks, Answer = ReturnType<Hooks[Name]>>(
    name: Name,
    values: Parameters<Hooks[Name]>,
    expected: string,
    accepts: (answer: Answer) => boolean,
  ): Answer | undefined {
    return this.#reporter.attempt(`${name}() hook`, () => {
      const answer = Reflect.apply(this.#hooks[name], this.#hooks, values) as Answer
      if (accepts(answer)) return answer
      if (answer instanceof Promise) answer.catch(() => {})
      throw new TypeError(`it must synchronously return ${expected}.`)
    })
  }
}
