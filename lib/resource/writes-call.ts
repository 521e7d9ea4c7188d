import { readJson, succeeded } from '../api/body.js'
import { type Clock, sleep } from '../api/clock.js'
import { startDeadline } from '../api/deadline.js'
import { amend, asNetworkError, VigilError } from '../api/errors.js'
import { defaultLimits } from '../api/limits.js'
import { type AnyObject, isRecord } from '../api/objects.js'
import { failureCause, isWorthRetrying, retry } from '../api/retry.js'
import { discreet } from '../api/secrets.js'
import { defaultIdleTimeoutMs, type Transport, type TransportRequest } from '../api/transport.js'
import type { Entry } from './catalogue.js'
import { discover } from './discovery.js'
import { isBuiltIn, qualifiedName, type ResourceRef } from './reference.js'
import type { CreateOptions } from './writes-types.js'

// Longer than the longest wait that API Priority and Fairness asks for, 32 s.
const defaultTimeoutMs = 60_000
// What a server says, before any handler has run, as it stops and as it starts.
const turnedAway = /^(apiserver is shutting down|the request has been made before all known HTTP paths)/

export interface CallTarget {
  readonly transport: Transport
  readonly ref: ResourceRef
  readonly closing: AbortSignal
  readonly clock: Clock
}

/** One attempt at a call. All that it does is within the call's deadline. */
export interface Attempt {
  readonly entry: Entry
  /** Resolves to the JSON of a success, and throws any other answer. */
  exchange(request: TransportRequest): Promise<AnyObject>
  /** Waits for a random time up to this long. */
  pause(mostMs: number): Promise<void>
  /** What discovery says of the resource now. A definition may have changed since it was cached. */
  currentEntry(): Promise<Entry>
}

/** One call about one object, with its discovery, deadline and safe retries. Errors have `mayHaveApplied`. */
export async function call(
  { transport, ref, closing, clock }: CallTarget,
  { timeoutMs = defaultTimeoutMs, signal: caller, dryRun, subresource }: CreateOptions,
  perform: (attempt: Attempt) => Promise<AnyObject>,
): Promise<[answer: AnyObject, entry: Entry]> {
  const { limits = defaultLimits } = transport
  const dueAt = clock.now() + timeoutMs
  const deadline = startDeadline(timeoutMs, clock, closing, caller)
  const { signal } = deadline
  const lookup = { clock, signal, idleTimeoutMs: defaultIdleTimeoutMs }
  // True from when a write is handed to the transport until something proves that it had no effect.
  let mayHaveApplied = false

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
    const answer = await readJson(response, response.body, limits).catch((error: VigilError) => {
      if (wasTurnedAway(error) || error.code === 'VIGIL_BAD_REQUEST') mayHaveApplied = false
      throw discreet(error, request.method, request.path)
    })
    if (isRecord(answer)) return answer
    throw new VigilError('VIGIL_BAD_RESPONSE', 'The response is not an object. Check the server URL.')
  }

  const pause = (mostMs: number): Promise<void> => sleep(clock, mostMs * clock.random(), signal)
  const lookAgain = ({ group, version, plural }: Entry): Promise<Entry> =>
    discover(transport, { by: 'location', label: ref.label, group, version, plural }, { ...lookup, fresh: true })

  async function send(entry: Entry): Promise<[AnyObject, Entry]> {
    return [await perform({ entry, exchange, pause, currentEntry: () => lookAgain(entry) }), entry]
  }

  async function attempt(): Promise<[AnyObject, Entry]> {
    const entry = await discover(transport, ref, lookup)
    return send(entry).catch(async (error: VigilError) => {
      if (error?.status?.code !== 404) throw error
      let current = entry
      if (!error.status.details?.name) {
        // A 404 that names no object is about the path: the resource may have moved to another version.
        current = await discover(transport, ref, { ...lookup, fresh: true })
        if (current.version !== entry.version) return send(current)
      } else if (subresource && !isBuiltIn(entry)) {
        // A custom resource that lacks the subresource says that the object is not found.
        current = await lookAgain(entry)
      }
      throw subresource && !current.subresources.includes(subresource) ? lacks(current, subresource, error) : error
    })
  }

  function goesOn(error: VigilError, count: number): boolean {
    const { code, retryAfterMs } = error
    if (mayHaveApplied || clock.now() + Math.min(retryAfterMs ?? 0, limits.maxRetryAfterMs) >= dueAt) return false
    if ((code === 'VIGIL_THROTTLED' && retryAfterMs !== undefined) || wasTurnedAway(error)) return true
    const mayPass = failureCause(error) !== 'refused' || code === 'VIGIL_THROTTLED' || code === 'VIGIL_SERVER'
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

function lacks(entry: Entry, subresource: string, { status }: VigilError): VigilError {
  const advice =
    subresource === 'status' && !isBuiltIn(entry)
      ? 'Give its CustomResourceDefinition "subresources: { status: {} }", or leave the option out.'
      : `It has: ${entry.subresources.join(', ') || 'none'}.`
  const message = `The resource ${qualifiedName(entry)} has no subresource ${JSON.stringify(subresource)}. ${advice}`
  return new VigilError('VIGIL_UNKNOWN_RESOURCE', message, { status })
}

function wasTurnedAway({ status, retryAfterMs }: VigilError): boolean {
  return status?.code === 503 && retryAfterMs !== undefined && turnedAway.test(status.message ?? '')
}

function wasUnsent({ code, cause, mayHaveApplied }: VigilError): boolean {
  if (mayHaveApplied !== undefined) return !mayHaveApplied
  if (code !== 'VIGIL_CONNECT') return /_(TLS|PROXY|CREDENTIALS|CONFIG|INVALID_OPTION|UNSUPPORTED_RUNTIME)$/.test(code)
  // `fetch` may give one vague error for a failed dial and for a lost reply, so the cause must name a step of dialling.
  const { syscall, code: reason } = Object(cause) as { syscall?: string; code?: string }
  return /^(connect|getaddrinfo) |REFUSED|ENOTFOUND|CONNECT_TIMEOUT/i.test(`${syscall} ${reason}`)
}
