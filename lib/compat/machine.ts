import type { Transport } from '../api/transport.js'
import type { RequestDraft } from '../source/collection.js'
import type { Source } from '../source/types.js'
import { nodeHost } from '../transport/diagnostics.js'
import { WatchMachine } from '../watch/machine.js'
import type { DelayContext } from '../watch/policy.js'
import type { MachineOptions } from '../watch/types.js'
import { systemClock } from '../api/clock.js'
import { requestTarget } from '../api/paths.js'
import { transportOf } from './config-transport.js'
import { targetOf } from './target.js'
import type { WatchLike } from './types.js'
import { Watch } from './watch.js'

/** What a `ListWatch` was given. */
export interface Given {
  readonly path: string
  readonly watch: WatchLike
  readonly source: Source
  readonly delayFn: ((ms: number) => Promise<void>) | undefined
}

/** Lists through the caller's function, and watches the caller's path: directly if the `Watch` is ours, else through it. */
export class CompatMachine extends WatchMachine {
  readonly #given: Given
  /** The caller's `delayFn`, which the next request waits for. */
  #pause: Promise<unknown> | undefined

  constructor(given: Given, options: MachineOptions) {
    const transport: Transport = {
      host: nodeHost,
      checkClock: systemClock,
      request: request => transportOf((given.watch as Watch).config).request(request),
    }
    // Every request goes to the caller's path, so this only names the resource in messages.
    const resource = /\/([a-z\d]+)\/?$/.exec(requestTarget(targetOf(given.path).path))?.[1] ?? 'objects'
    super(transport, { version: 'v1', resource }, options)
    this.#given = given
  }

  protected override createSource(standard: Required<Source>): Source {
    const { source, watch } = this.#given
    const isOurs = (): boolean => watch instanceof Watch && watch.watch === Watch.prototype.watch
    const paused = async (signal: AbortSignal): Promise<void> => {
      await this.#pause
      signal.throwIfAborted()
    }
    return {
      async *list(request) {
        await paused(request.signal)
        yield* source.list(request)
      },
      watch: request => paused(request.signal).then(() => (isOurs() ? standard : source).watch(request)),
      // Another's `Watch` cannot send the probe, so the version is taken on trust.
      probe: request => paused(request.signal).then(() => (isOurs() ? standard.probe(request) : undefined)),
    }
  }

  protected override buildRequest(draft: RequestDraft): RequestDraft {
    return { ...draft, ...targetOf(this.#given.path, draft.query) }
  }

  protected override chooseDelayMs({ suggestedMs }: DelayContext): number {
    const { delayFn } = this.#given
    if (!delayFn) return suggestedMs
    this.#pause = Promise.resolve(delayFn(suggestedMs)).catch(() => {})
    return 0
  }
}
