// The requests that checks make, and what their answers mean.
import { readText } from '../../api/body.js'
import { type Clock, maxTimerMs } from '../../api/clock.js'
import { cacheWaitMs, consistentRead } from '../../api/consistent-read.js'
import { asNetworkError, type VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import { failureCause } from '../../api/retry.js'
import { onAbort, orAbort } from '../../api/signals.js'
import { httpError, printable } from '../../api/status.js'
import type { ConnectionObserver, Send, StoreSample, Transport } from '../../api/transport.js'
import { type Answer, promptMs, type Question } from './rules.js'

/** The way to one server: a connection, or failing that an address. */
export interface CheckChannel extends Pick<Transport, 'request' | 'limits'> {
  /** Settles when a request could leave at once. Waiting for a credential is no fault of the server's. */
  prepare?(): Promise<unknown>
  /** What the link itself adds to an answer just now: its round trip and its backlog. */
  delayMs?(): number
  /** Whether the server closed the connection after its last answer, so that the next check costs a dial. */
  needsDial?(): boolean
}

export interface Reply {
  readonly answer: Answer
  /** A read that passes has none if the link or our own event loop made it too late to vouch for the cache. */
  readonly sample?: StoreSample
  /** For a miss. */
  readonly reason?: string
  readonly error?: VigilError
}

const tickMs = 250
// A wrapper that keeps a request back must not stop the checks of everyone else on the connection.
const longestHoldMs = 10_000
// Any GET of such a path is a watch, which would never end.
const legacyWatchPath = /^\/(api|apis\/[^/]+)\/[^/]+\/watch\//
const readinessLimits = { ...defaultLimits, maxBodyBytes: defaultLimits.maxErrorBodyBytes }

/** Asks on behalf of one observer: with its headers, about its target and through its wrappers. */
export async function ask(
  { asks, timeoutMs }: Question,
  { target, headers, through = (request, send) => send(request) }: ConnectionObserver,
  channel: CheckChannel,
  { clock, signal: closing }: { clock: Clock; signal: AbortSignal },
): Promise<Reply> {
  const what = asks === 'readyz' ? '/readyz' : `a read of ${printable(target!.path)}`
  const controller = new AbortController()
  const { signal } = controller
  const unsubscribe = onAbort(closing, () => controller.abort())
  let cancelDeadline: (() => void) | undefined
  let sentAt: number | undefined
  const send: Send = request => {
    if (sentAt === undefined && !signal.aborted) {
      sentAt = clock.now()
      cancelDeadline!()
      cancelDeadline = setDeadline(channel, clock, timeoutMs, () => controller.abort())
    }
    return channel.request(request)
  }
  const request: Send = given => through({ ...given, headers: { ...headers, ...given.headers } }, send)
  try {
    await channel.prepare?.()
    cancelDeadline = clock.setTimer(() => controller.abort(), longestHoldMs)
    if (asks === 'readyz') return await orAbort(askReadiness(request, signal), signal)
    if (legacyWatchPath.test(target!.path)) return { answer: 'refused' }
    const cached = asks === 'cachedRead'
    const wait = { clock, signal, timeoutMs: maxTimerMs }
    const resourceVersion = await consistentRead({ request, limits: channel.limits }, target!, wait, cached)
    if (!resourceVersion || sentAt === undefined) return { answer: 'refused' }
    const tookMs = clock.now() - sentAt
    if (cached) return { answer: tookMs > promptMs + (channel.delayMs?.() ?? 0) ? 'busy' : 'pass' }
    return { answer: 'pass', sample: tookMs < cacheWaitMs ? { sentAt, resourceVersion } : undefined }
  } catch (thrown) {
    if (!signal.aborted) return judgeFailure(what, asNetworkError(thrown))
    const isLate = sentAt !== undefined && !closing.aborted
    return isLate ? { answer: 'slow', reason: `${what} got no answer in time` } : { answer: 'busy' }
  } finally {
    cancelDeadline?.()
    unsubscribe()
  }
}

async function askReadiness(request: Send, signal: AbortSignal): Promise<Reply> {
  const query = { kubevigil: 'check' }
  const { status, headers, body } = await request({ path: '/readyz', query, headers: { accept: '*/*' }, signal })
  const text = await readText(body, readinessLimits)
  // `etcd-override-0` is the separate store of some one resource, such as Events.
  if (/\[-\]etcd(-readiness)? failed/.test(text)) return { answer: 'error', reason: '/readyz says that etcd failed' }
  if (text.includes('[-]shutdown failed')) return { answer: 'shutdown' }
  // A 500 is the API server's own, for checks that do not bear on reads.
  if (status < 300 || status === 500) return { answer: 'pass' }
  if (status > 504 || status === 501) return { answer: 'refused' }
  throw httpError(status, text, headers['retry-after'])
}

function judgeFailure(what: string, error: VigilError): Reply {
  const { code, status } = error
  if (code === 'VIGIL_THROTTLED') return { answer: 'busy', error }
  if (status && status.code >= 500) return { answer: 'error', reason: `${what} got ${status.code}`, error }
  if (status || code === 'VIGIL_BAD_RESPONSE' || code === 'VIGIL_LIMIT') return { answer: 'refused', error }
  // Our own credentials or settings say nothing of the server.
  if (failureCause(error) === 'refused' || code === 'VIGIL_TLS') return { answer: 'busy' }
  return { answer: 'error', reason: `${what} failed with ${code}`, error }
}

/** Counts only time in which this process could listen, and allows for the longest delay that the link has shown. */
function setDeadline(channel: CheckChannel, clock: Clock, timeoutMs: number, expire: () => void): () => void {
  let listenedMs = 0
  let delayMs = 0
  let tickedAt = clock.now()
  let cancel: () => void
  const tick = (ioHasRun: boolean): void => {
    listenedMs += Math.min(clock.now() - tickedAt, 2 * tickMs)
    tickedAt = clock.now()
    delayMs = Math.max(delayMs, channel.delayMs?.() ?? 0)
    const leftMs = timeoutMs + delayMs - listenedMs
    if (leftMs <= 0 && ioHasRun) return expire()
    cancel = clock.setTimer(() => tick(leftMs <= 0), Math.max(1, Math.min(leftMs, tickMs)))
  }
  tick(false)
  return () => cancel()
}
