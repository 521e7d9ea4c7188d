import { type Clock, systemClock } from '../../api/clock.js'
import { closedError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import type { ClientTransport, Transport } from '../../api/transport.js'
import { completeResponse } from './response.js'
import { watchFrames } from './watch-frames.js'

/** Gives a minimal transport everything that `client.transport` offers, keeping what it has. */
export function completeTransport(transport: Transport, clock: Clock = systemClock): ClientTransport {
  const own = transport as Partial<ClientTransport>
  const limits = transport.limits ?? defaultLimits
  const closed = new AbortController()
  let closing: Promise<void> | undefined
  const complete: ClientTransport = {
    limits,
    host: transport.host,
    checkClock: transport.checkClock,
    identify: transport.identify?.bind(transport),
    onCredentialsChange: transport.onCredentialsChange?.bind(transport),
    async request(request) {
      if (closed.signal.aborted) throw closedError('transport')
      return completeResponse(await transport.request(request), limits)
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
