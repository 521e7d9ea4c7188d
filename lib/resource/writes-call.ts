import { readJson, succeeded } from '../api/body.js'
import type { Clock } from '../api/clock.js'
import { startDeadline } from '../api/deadline.js'
import { amend, asNetworkError, VigilError } from '../api/errors.js'
import { defaultLimits } from '../api/limits.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import { failureCause, isWorthRetrying, retry } from '../api/retry.js'
import { defaultIdleTimeoutMs, type Transport, type TransportRequest } from '../api/transport.js'
import type { Entry } from './catalogue.js'
import { discover } from './discovery.js'
import type { ResourceRef } from './reference.js'
import type { CreateOptions } from './writes-types.js'

// Longer than the longest wait that API Priority and Fairness asks for, 32 s.
const defaultTimeoutMs = 60_000

export interface CallTarget {
  readonly transport: Transport
  readonly ref: ResourceRef
  readonly closing: AbortSignal
  readonly clock: Clock
}

/** Gets the JSON at a path, within the call's deadline. */
export type Read = (path: string) => Promise<AnyObject>

/** One request about one object, with its discovery, deadline and safe retries. Errors have `mayHaveApplied`. */
export async function call(
  { transport, ref, closing, clock }: CallTarget,
  { timeoutMs = defaultTimeoutMs, signal: caller, dryRun }: CreateOptions,
  build: (entry: Entry, read: Read) => Promise<TransportRequest>,
): Promise<[answer: AnyObject, entry: Entry]> {
  const { limits = defaultLimits } = transport
  const dueAt = clock.now() + timeoutMs
  const deadline = startDeadline(timeoutMs, clock, closing, caller)
  const { signal } = deadline
  const lookup = { clock, signal, idleTimeoutMs: defaultIdleTimeoutMs }
  // True from when a write is handed to the transport until something proves that it had no effect.
  let mayHaveApplied = false
  // A write that was built from a read of its own can be built again after a version conflict.
  let hasRead = false

  function read(path: string): Promise<AnyObject> {
    hasRead = true
    return exchange({ method: 'GET', path })
  }

  async function exchange(request: TransportRequest): Promise<AnyObject> {
    signal.throwIfAborted()
    mayHaveApplied = request.method !== 'GET' && !dryRun
    let response
    try {
      // With no watch to have it checked, a connection to a dead replica would be used for ever.
      response = await transport.request({ ...request, signal, ...(transport.checkClock && { observer: {} }) })
    } catch (thrown) {
      if (wasUnsent(asNetworkError(thrown))) mayHaveApplied = false
      throw thrown
    }
    // A 5xx proves nothing: a gateway, or the server itself, may have given up on a write that then went through.
    if (!succeeded(response) && response.status < 500) mayHaveApplied = false
    const answer = await readJson(response, response.body, limits)
    if (isRecord(answer)) return answer
    throw new VigilError('VIGIL_BAD_RESPONSE', 'The response is not an object. Check the server URL.')
  }

  const send = async (entry: Entry): Promise<[AnyObject, Entry]> => [await exchange(await build(entry, read)), entry]

  async function attempt(): Promise<[AnyObject, Entry]> {
    const entry = await discover(transport, ref, lookup)
    return send(entry).catch(async (error: VigilError) => {
      if (error?.code !== 'VIGIL_NOT_FOUND' || error.status?.details?.name) throw error
      // A 404 that names no object is about the path: the resource may have moved to another version.
      const current = await discover(transport, ref, { ...lookup, fresh: true })
      if (current.version === entry.version) throw error
      return send(current)
    })
  }

  function goesOn(error: VigilError, count: number): boolean {
    const { code, retryAfterMs } = error
    if (mayHaveApplied || clock.now() + Math.min(retryAfterMs ?? 0, limits.maxRetryAfterMs) >= dueAt) return false
    if (code === 'VIGIL_THROTTLED' && retryAfterMs !== undefined) return true
    const wasOutrun = hasRead && error.status?.code === 409 && !error.status.details?.causes
    const mayPass =
      wasOutrun || failureCause(error) !== 'refused' || code === 'VIGIL_THROTTLED' || code === 'VIGIL_SERVER'
    return mayPass && isWorthRetrying(error, count)
  }

  try {
    return await deadline.race(retry(attempt, { clock, limits }, signal, goesOn))
  } catch (thrown) {
    const error = thrown as VigilError
    const doubt = mayHaveApplied ? ' The write may have been applied: read the object before you repeat it.' : ''
    throw amend(error, { mayHaveApplied, message: error.message + doubt })
  } finally {
    deadline.end()
  }
}

function wasUnsent({ code, cause, mayHaveApplied }: VigilError): boolean {
  if (mayHaveApplied !== undefined) return !mayHaveApplied
  if (code !== 'VIGIL_CONNECT') return /_(TLS|PROXY|CREDENTIALS|CONFIG|INVALID_OPTION|UNSUPPORTED_RUNTIME)$/.test(code)
  // `fetch` may give one vague error for a failed dial and for a lost reply, so the cause must name a step of dialling.
  const { syscall, code: reason } = Object(cause) as { syscall?: string; code?: string }
  return /^(connect|getaddrinfo) |REFUSED|ENOTFOUND|CONNECT_TIMEOUT/i.test(`${syscall} ${reason}`)
}
