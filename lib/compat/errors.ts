import { type ErrorCode, messageOf, VigilError } from '../api/errors.js'
import { printable } from '../api/status.js'

const carried = new WeakSet<object>()

/** Takes an error of the caller's own code through the machine, which reads only a `VigilError`. */
export function carry(code: ErrorCode, source: string, thrown: unknown): VigilError {
  if (typeof thrown === 'object' && thrown !== null) carried.add(thrown)
  return new VigilError(code, `${source} failed: ${printable(messageOf(thrown))}`, { cause: thrown })
}

/** What a program written for client-node expects: its own error back, or one with `statusCode`. */
export function forCaller(error: VigilError): unknown {
  if (error.code !== 'VIGIL_CALLBACK' && carried.has(error.cause as object)) return error.cause
  return error.status ? Object.assign(error, { statusCode: error.status.code }) : error
}

/** Whether a request of the caller's never reached the server, which makes a quick retry harmless. */
export function isNetworkFailure(thrown: unknown): boolean {
  const { code, cause } = Object(thrown) as { code?: unknown; cause?: { code?: unknown } }
  return /^(E(CONN|HOST|NET|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN)|UND_ERR_(CONNECT|SOCKET))/.test(
    String(cause?.code ?? code),
  )
}
