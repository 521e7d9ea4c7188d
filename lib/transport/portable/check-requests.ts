import { readText } from '../../api/body.js'
import { type Clock, maxTimerMs } from '../../api/clock.js'
import { cacheWaitMs, consistentRead } from '../../api/consistent-read.js'
import { asNetworkError, type VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import { failureCause } from '../../api/retry.js'
import { onAbort, orAbort } from '../../api/signals.js'
import { httpError, printable } from '../../api/status.js'
import type { ReadTarget, StoreSample, Transport } from '../../api/transport.js'

/** The way to one server: a connection, or failing that an address. */
export interface CheckChannel extends Pick<Transport, 'request' | 'limits'> {
  /** Settles when a request could leave at once. Waiting for a credential is no fault of the server's. */
  prepare?(): Promise<unknown>
  /** What the link itself adds to an answer just now: its round trip and its backlog. */
  delayMs?(): number
  /** Whether the server closed the connection after its last answer, so that the next check costs a dial. */
  needsDial?(): boolean
}

export type Answer =
  /** A read has no sample if only the link or our own event loop may have made it late. */
  | { readonly kind: 'pass'; readonly sample?: StoreSample }
  | { readonly kind: 'miss'; readonly reason: string; readonly cause?: VigilError }
  | { readonly kind: 'shutdown' | 'refused' }
  | { readonly kind: 'inconclusive'; readonly retryAfterMs?: number }

export interface CheckWait {
  readonly clock: Clock
  readonly signal: AbortSignal
  readonly timeoutMs: number
}

/** Just short of the cache's wait, so that an answer from the store cannot win a race with the deadline. */
export const checkTimeoutMs = cacheWaitMs - 100

const tickMs = 250
// Any GET of such a path is a watch, which would never end.
const legacyWatchPath = /^\/(api|apis\/[^/]+)\/[^/]+\/watch\//
const readinessLimits = { ...defaultLimits, maxBodyBytes: defaultLimits.maxErrorBodyBytes }

export function askStore(channel: CheckChannel, target: ReadTarget, wait: CheckWait): Promise<Answer> {
  const { clock } = wait
  return ask(channel, `a read of ${printable(target.path)}`, wait, async signal => {
    if (legacyWatchPath.test(target.path)) return { kind: 'refused' }
    const sentAt = clock.now()
    const resourceVersion = await consistentRead(channel, target, { clock, signal, timeoutMs: maxTimerMs })
    if (!resourceVersion) return { kind: 'refused' }
    const answeredAt = clock.now()
    return {
      kind: 'pass',
      ...(answeredAt - sentAt < cacheWaitMs && { sample: { sentAt, answeredAt, resourceVersion } }),
    }
  })
}

export function askReadiness(channel: CheckChannel, headers: ReadTarget['headers'], wait: CheckWait): Promise<Answer> {
  return ask(channel, '/readyz', wait, async signal => {
    const query = { kubevigil: 'check' }
    const response = await channel.request({ path: '/readyz', query, headers: { ...headers, accept: '*/*' }, signal })
    const { status } = response
    const text = await readText(response.body, readinessLimits)
    const failed = Array.from(text.matchAll(/\[-\]([\w/-]+) failed/g), ([, name]) => name!)
    if (failed.some(name => name.startsWith('etcd'))) return { kind: 'miss', reason: '/readyz says that etcd failed' }
    if (failed.includes('shutdown')) return { kind: 'shutdown' }
    // A 500 is the API server's own, for checks that do not bear on reads.
    if (status < 300 || status === 500) return { kind: 'pass' }
    if (status > 504 || status === 501) return { kind: 'refused' }
    throw httpError(status, text, response.headers['retry-after'])
  })
}

async function ask(
  channel: CheckChannel,
  what: string,
  wait: CheckWait,
  send: (signal: AbortSignal) => Promise<Answer>,
): Promise<Answer> {
  const controller = new AbortController()
  const unsubscribe = onAbort(wait.signal, () => controller.abort())
  let cancelDeadline: (() => void) | undefined
  try {
    await channel.prepare?.()
    cancelDeadline = setDeadline(channel, wait, () => controller.abort())
    return await orAbort(send(controller.signal), controller.signal)
  } catch (thrown) {
    if (wait.signal.aborted) return { kind: 'inconclusive' }
    if (controller.signal.aborted) return { kind: 'miss', reason: `${what} got no answer in time` }
    return judgeFailure(what, asNetworkError(thrown))
  } finally {
    cancelDeadline?.()
    unsubscribe()
  }
}

function judgeFailure(what: string, error: VigilError): Answer {
  const { code, status, retryAfterMs } = error
  if (code === 'VIGIL_THROTTLED') return { kind: 'inconclusive', retryAfterMs }
  if (status && status.code >= 500) return { kind: 'miss', reason: `${what} got ${status.code}`, cause: error }
  if (status || code === 'VIGIL_BAD_RESPONSE' || code === 'VIGIL_LIMIT') return { kind: 'refused' }
  // Our own credentials or settings say nothing of the server.
  if (failureCause(error) === 'refused' || code === 'VIGIL_TLS') return { kind: 'inconclusive' }
  return { kind: 'miss', reason: `${what} failed with ${code}`, cause: error }
}

/** Counts only time in which this process could listen, and allows for the longest delay that the link has shown. */
function setDeadline(channel: CheckChannel, { clock, timeoutMs }: CheckWait, expire: () => void): () => void {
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
