import { type Clock, systemClock } from '../../api/clock.js'
import { type Deadline, startDeadline } from '../../api/deadline.js'
import { closedError } from '../../api/errors.js'
import { iteratorOver } from '../../api/iteration.js'
import { defaultLimits } from '../../api/limits.js'
import { aDuration, aSignal, checkOptions } from '../../api/options.js'
import { onAbort } from '../../api/signals.js'
import type { ClientTransport, Transport, TransportRequest, TransportResponse } from '../../api/transport.js'
import { completeResponse } from './response.js'
import { watchFrames } from './watch-frames.js'

/** Gives a minimal transport everything that `client.transport` offers, keeping what it has. */
export function completeTransport(transport: Transport, clock: Clock = systemClock): ClientTransport {
  const own = transport as Partial<ClientTransport>
  const limits = transport.limits ?? defaultLimits
  const closed = new AbortController()
  let closing: Promise<void> | undefined
  const send = async (request: TransportRequest): Promise<TransportResponse> =>
    completeResponse(await transport.request(request), request, limits)
  const complete: ClientTransport = {
    limits,
    host: transport.host,
    checkClock: transport.checkClock,
    identify: transport.identify?.bind(transport),
    onCredentialsChange: transport.onCredentialsChange?.bind(transport),
    async request(request) {
      if (closed.signal.aborted) throw closedError('transport')
      if (request?.timeoutMs === undefined) return send(request)
      const { timeoutMs, signal, ...rest } = request
      checkOptions('request', { timeoutMs, signal }, { timeoutMs: aDuration, signal: aSignal })
      const deadline = startDeadline(timeoutMs, clock, closed.signal, signal)
      return within(deadline, send({ ...rest, signal: deadline.signal }))
    },
    watchFrames: own.watchFrames?.bind(transport) ?? (request => watchFrames(complete, request, clock, closed.signal)),
    [Symbol.asyncDispose]: () => complete.close(),
    get status() {
      return own.status ?? { dials: 0, streams: 0, sessions: [] }
    },
    async close() {
      closed.abort()
      await (closing ??= transport.close?.())
    },
  }
  return complete
}

/** The response, with the wait for it and every way to read it held to the deadline. */
async function within(
  { signal, race, end }: Deadline,
  pending: Promise<TransportResponse>,
): Promise<TransportResponse> {
  // A custom transport may ignore the signal.
  onAbort(signal, () => void pending.then(late => late.discard()).catch(() => {}))
  const response = await race(pending)
  const discard = (): Promise<void> => (end(), response.discard())
  let chunks: AsyncIterator<Uint8Array> | undefined
  return {
    ...response,
    body: iteratorOver(async () => {
      const result = await race((chunks ??= response.body[Symbol.asyncIterator]()).next())
      if (result.done) end()
      return result
    }, discard),
    text: () => race(response.text()).finally(end),
    json: <T>() => race(response.json<T>()).finally(end),
    discard,
  }
}
