import { sleep } from '../api/clock.js'
import { asNetworkError, type VigilError } from '../api/errors.js'
import { onAbort } from '../api/signals.js'
import { type Link, unguardedBoundMs, unguardedWatchMs } from '../api/transport.js'
import { type Parts, readFrames } from './frames.js'
import { versionOf } from '../source/named.js'
import { suggestDelayMs } from '../api/retry.js'
import { probeVersion } from '../source/probe.js'
import type { Spell } from './transitions.js'

const healthySpellMs = 1000
// A 410 comes in a frame just after the 200, so the status alone does not show that a version was accepted.
const settleMs = 250
const heldHeadersMs = 1000
const moveWithinMs = 1500
const movesPerMinute = 2
const restoreSpreadMs = 1000
// No server is restored and back in less.
const shortestOutageMs = 2000

export type Ending = { readonly spell: Spell } & (
  { readonly cause: 'ended' | 'goaway' | 'idle'; readonly error?: undefined } | { readonly error: VigilError }
)

/** Runs one watch request after another, and says how each ended. */
export class Watcher {
  /** Our version may be one that the server no longer has, or does not have yet: after an outage or a restart of ours. */
  doubtful = false

  readonly #parts: Parts
  #movedAt: number[] = []

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** `onAccepted` is called at most once, before any event is posted. */
  async run(from: string, outer: AbortSignal, onAccepted: () => void): Promise<Ending> {
    const { collection, journal, health } = this.#parts
    const { clock } = collection
    const controller = new AbortController()
    const { signal } = controller
    const unsubscribe = onAbort(outer, () => controller.abort())
    let resourceVersion = from
    let openedAt: number | undefined
    let accepted = false
    let interruption: VigilError | 'goaway' | undefined

    const interrupt = (why: VigilError | 'goaway'): void => {
      if (signal.aborted) return
      interruption = why
      controller.abort()
    }
    const accept = (): void => {
      if (accepted || signal.aborted) return
      accepted = true
      onAccepted()
    }
    const spell = (): Spell => ({
      resourceVersion,
      opened: openedAt !== undefined,
      lasted: openedAt !== undefined && clock.now() - openedAt >= healthySpellMs,
    })

    // An outage can pass unseen while a slow consumer or a backoff keeps us from asking.
    if (health.unattendedMs > shortestOutageMs) this.doubtful = true
    try {
      const opening = collection.openWatch(from, signal)
      const vouching = this.doubtful ? this.#vouchFor(from, opening, signal, interrupt) : undefined
      const stream = await opening
      openedAt = clock.now()
      this.#moveWhenDraining(stream.response.link, signal, () => interrupt('goaway'))
      if (vouching) void Promise.all([vouching, sleep(clock, settleMs, signal)]).then(accept)
      else accept()

      await readFrames(this.#parts, stream, ({ type, object }) => {
        const version = versionOf(object)
        this.doubtful = false
        accept()
        if (type === 'DELETED') journal.absent(object)
        else if (type !== 'BOOKMARK') journal.present(object)
        journal.version = resourceVersion = version
      })
      return { cause: 'ended', spell: spell() }
    } catch (thrown) {
      const error = interruption ?? asNetworkError(thrown)
      if (error === 'goaway') return { cause: 'goaway', spell: spell() }
      if (!outer.aborted) this.doubtful = true
      return error.code === 'VIGIL_IDLE' ? { cause: 'idle', spell: spell() } : { error, spell: spell() }
    } finally {
      unsubscribe()
      controller.abort()
    }
  }

  async #vouchFor(
    version: string,
    opening: Promise<unknown>,
    signal: AbortSignal,
    interrupt: (error: VigilError) => void,
  ): Promise<void> {
    const { collection } = this.#parts
    // A server that refuses the watch is spared the probe. A proxy that holds the headers must not hold it back.
    const held = sleep(collection.clock, heldHeadersMs, signal)
    await Promise.race([held, opening.catch(() => held)])
    await this.#probe(version, 1, signal, interrupt)
  }

  /** A restored server that is still starting may refuse the probe, and the chance is gone once it reaches our version. */
  async #probe(
    version: string,
    attempt: number,
    signal: AbortSignal,
    interrupt: (error: VigilError) => void,
  ): Promise<void> {
    const { collection } = this.#parts
    const { clock, limits } = collection
    const error = await probeVersion(collection, version, signal)
    if (signal.aborted) return
    if (!error) {
      this.doubtful = false
    } else if (error.code === 'VIGIL_FUTURE_VERSION') {
      // Every watch of the cluster learns of a restore at once.
      await sleep(clock, clock.random() * restoreSpreadMs, signal)
      interrupt(error)
    } else {
      const backoff = { kind: 'refusal', attempt } as const
      const delayMs = suggestDelayMs(backoff, error.retryAfterMs, limits.maxRetryAfterMs, clock.random())
      void sleep(clock, delayMs, signal).then(async () => {
        if (this.doubtful) await this.#probe(version, attempt + 1, signal, interrupt)
      })
    }
  }

  /** Each move can draw another GOAWAY, so a watch that has moved often stays, under the bound that needs no PING. */
  #moveWhenDraining(link: Link | undefined, signal: AbortSignal, move: () => void): void {
    const { collection, health } = this.#parts
    const { clock } = collection
    link?.onDraining?.(() => {
      if (signal.aborted) return
      const now = clock.now()
      this.#movedAt = this.#movedAt.filter(at => now - at < 60_000)
      const stays = this.#movedAt.length >= movesPerMinute
      const delayMs = clock.random() * moveWithinMs + (stays ? unguardedWatchMs - moveWithinMs : 0)
      this.#movedAt.push(now + delayMs)
      onAbort(signal, clock.setTimer(move, delayMs))
      if (!stays) return
      health.linked(link, unguardedBoundMs)
      health.announce()
    })
  }
}
