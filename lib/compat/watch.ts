import { setImmediate } from 'node:timers/promises'
import { succeeded } from '../api/body.js'
import { systemClock } from '../api/clock.js'
import { invalidOption, type VigilError } from '../api/errors.js'
import type { WatchFrame } from '../api/objects.js'
import { onAbort } from '../api/signals.js'
import { type Link, type Transport, unguardedWatchMs } from '../api/transport.js'
import { completeTransport } from '../transport/portable/complete.js'
import { nodeHost } from '../transport/diagnostics.js'
import { Reporter } from '../watch/status/reporter.js'
import { transportOf } from './config-transport.js'
import { forCaller } from './errors.js'
import { targetOf } from './target.js'
import type { DoneCallback, KubeConfigLike, WatchCallback, WatchQuery } from './types.js'

const leaveWithinMs = 1500
// By default the server ends every watch within this time.
const longestWatchMs = 3_600_000

export class Watch {
  /** As in client-node, `done` is never given it. */
  static SERVER_SIDE_CLOSE: object = { error: 'Connection closed on server' }

  config: KubeConfigLike

  constructor(config: KubeConfigLike) {
    this.config = config
  }

  /** One attempt, with no retry. It resolves when the server has answered, and `done` is called once at its end. */
  async watch(path: string, query: WatchQuery, callback: WatchCallback, done: DoneCallback): Promise<AbortController> {
    if (typeof callback !== 'function' || typeof done !== 'function') {
      throw invalidOption('watch() takes a path, a query, a function for each event and a function for the end.')
    }
    const attempt = new Attempt(transportOf(this.config), targetOf(path, query ?? {}))
    const ending = attempt.run(callback)
    await Promise.race([attempt.opened, ending])
    // An exception from `done` is left to end the process, as it does in client-node: the watch is over either way.
    if (attempt.isOpen) void ending.then(done)
    else done(await ending)
    return attempt.controller
  }
}

class Attempt {
  readonly controller = new AbortController()
  readonly opened: Promise<void>
  isOpen = false

  readonly #frames: AsyncIterableIterator<WatchFrame>
  readonly #wantsBookmarks: boolean

  constructor(transport: Transport, { path, query }: ReturnType<typeof targetOf>) {
    let onOpen: () => void
    this.opened = new Promise(resolve => (onOpen = resolve))
    const request: Transport['request'] = async outgoing => {
      // The transport ends this watch with an error once it has found a better connection than one that is stale.
      const response = await transport.request({ ...outgoing, observer: { target: { path, query } } })
      if (!succeeded(response)) return response
      this.isOpen = true
      this.#leaveWhenDraining(response.link)
      onOpen()
      // Callbacks often use the controller, so the caller gets it before the first frame.
      await setImmediate()
      return response
    }
    this.#wantsBookmarks = /^(true|1)$/i.test(String(query.allowWatchBookmarks))
    // Bookmarks tell a quiet watch from a stuck one. On a watch with no version to start from, though, asking for them
    // makes it a streaming list, which some servers answer with a 500.
    const hasBookmarks = this.#wantsBookmarks || !['', '0'].includes(String(query.resourceVersion ?? ''))
    this.#frames = completeTransport({ request }).watchFrames({
      path,
      query: hasBookmarks ? { ...query, allowWatchBookmarks: true } : query,
      idleTimeoutMs: hasBookmarks ? undefined : longestWatchMs,
      signal: this.controller.signal,
    })
  }

  /** Resolves to what `done` is to be given. */
  async run(callback: WatchCallback): Promise<unknown> {
    const { signal } = this.controller
    const reporter = new Reporter(undefined, nodeHost, systemClock, () => 'watching')
    try {
      for await (const frame of this.#frames) {
        if (frame.type === 'BOOKMARK' && !this.#wantsBookmarks) continue
        reporter.attempt('watch callback', () => callback(frame.type, frame.object, frame))
      }
      return signal.aborted ? signal.reason : null
    } catch (thrown) {
      const error = thrown as VigilError
      if (signal.aborted) return signal.reason
      if (this.isOpen) return error.code === 'VIGIL_IDLE' ? null : forCaller(error)
      // Where client-node could not have sent a request, it rejects.
      if (['VIGIL_CONFIG', 'VIGIL_CREDENTIALS', 'VIGIL_INVALID_OPTION'].includes(error.code)) throw forCaller(error)
      return forCaller(error)
    } finally {
      this.controller.abort()
    }
  }

  /** A connection cannot be checked after GOAWAY, so the watch ends cleanly and the caller's next one can be. */
  #leaveWhenDraining(link: Link | undefined): void {
    const { signal } = this.controller
    const openedAt = systemClock.now()
    link?.onDraining?.(() => {
      // A watch that drew the GOAWAY itself, as each anonymous one does, would only draw another.
      const stays = systemClock.now() - openedAt < leaveWithinMs
      const delayMs = (stays ? unguardedWatchMs : leaveWithinMs) - systemClock.random() * leaveWithinMs
      const leave = (): void => void this.#frames.return?.()
      onAbort(signal, systemClock.setTimer(leave, delayMs))
    })
  }
}
