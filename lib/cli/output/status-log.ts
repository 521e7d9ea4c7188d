import type { SyncedEvent, Transition, VigilError, WatchStatus } from '../../index.js'
import type { Notices } from './notices.js'
import type { Target } from '../targets.js'
import { countOf, timeOfDay } from './text.js'

export interface Audience {
  /** Someone is reading the events as they come. */
  attended: boolean
  verbose: boolean
  /** `--max-lag` was given, so even a brief staleness matters. */
  boundsLag: boolean
}

const repeatAfterMs = 30_000
// A reconnect or a relist that is over sooner has had its own line.
const staleLineAfterMs = 3000

const explanations: Partial<Record<Transition['cause'], string>> = {
  goaway: 'reconnecting: the server asked for a new connection',
  idle: 'reconnecting: the stream has been silent for too long',
  expired: 'listing again: the history has expired',
  future: 'listing again: the server has gone back in time, as after a restore',
  stuck: 'listing again: the server cannot serve the watch from where it was',
  moved: 'listing again: the resource has moved or gone',
}

/** Tells of one watch's troubles and recoveries. Failures after the sync are told to every audience. */
export class StatusLog {
  readonly #notices: Notices
  readonly #target: Target
  readonly #audience: Audience
  /** What has been said since the watch was last current, and when. */
  readonly #told = new Map<string, number>()
  #synced = false
  #staleLine = ''
  #staleTimer: NodeJS.Timeout | undefined

  constructor(notices: Notices, target: Target, audience: Audience) {
    this.#notices = notices
    this.#target = target
    this.#audience = audience
  }

  onSynced({ cause }: SyncedEvent, { objects }: WatchStatus): void {
    const isNews = !this.#synced && (this.#audience.attended || this.#audience.verbose)
    this.#synced = true
    const { key, namespaced, namespace = 'all namespaces' } = this.#target
    const where = namespaced ? ` in ${[namespace].flat().join(', ')}` : ''
    if (isNews)
      this.#notices.say('dim', `${key}: ${cause === 'resume' ? 'resumed' : 'watching'}${where}, ${countOf(objects)}`)
  }

  onError({ code, message, fatal }: VigilError): void {
    // A failed start is told once, as the command's last words.
    if (!fatal && (this.#synced || this.#audience.verbose)) this.#trouble(code, `retrying: ${message}`)
  }

  onTransition({ from, to, cause, namespace, delayMs }: Transition): void {
    const { key } = this.#target
    if (this.#audience.verbose) {
      const wait = delayMs === undefined ? '' : `, ${Math.round(delayMs)} ms`
      this.#notices.say('dim', `${key}${namespace ? ` in ${namespace}` : ''}: ${from} -> ${to} (${cause}${wait})`)
    }
    const explanation = explanations[cause]
    if (explanation && this.#audience.attended) this.#trouble(cause, explanation)
  }

  onStatus({ phase, synced, staleSince, staleReason }: WatchStatus): void {
    if (phase === 'stopped') return clearTimeout(this.#staleTimer)
    if (staleSince !== null) {
      if (!synced) return
      this.#staleLine = `stale (${staleReason}): changes since ${timeOfDay(staleSince)} may be missing`
      const tell = (): void => this.#trouble('stale', this.#staleLine)
      this.#staleTimer ??= setTimeout(tell, this.#audience.boundsLag ? 0 : staleLineAfterMs).unref()
      return
    }
    clearTimeout(this.#staleTimer)
    this.#staleTimer = undefined
    if (this.#told.size === 0) return
    this.#told.clear()
    this.#notices.say('green', `${this.#target.key}: watching again`)
  }

  #trouble(kind: string, text: string): void {
    const now = performance.now()
    if (now - (this.#told.get(kind) ?? -Infinity) < repeatAfterMs) return
    this.#told.set(kind, now)
    this.#notices.say('yellow', `${this.#target.key}: ${text}`)
  }
}
