import { type ErrorCode, messageOf, VigilError } from '../api/errors.js'
import { isHopeless } from '../api/retry.js'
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

/** Whether a retry cannot mend this. The error of a `listFn` has the HTTP status, under one of several names. */
export function needsAPerson(error: VigilError): boolean {
  const { code, statusCode = code } = Object(error.cause) as { code?: unknown; statusCode?: unknown }
  return (
    isHopeless(error) ||
    /UNAUTHORIZED|BAD_RESPONSE|INVALID/.test(error.code) ||
    /^(40[0-5]|422)$/.test(String(statusCode))
  )
}

/** Whether a request of the caller's never reached the server, which makes a quick retry harmless. */
export function isNetworkFailure(thrown: unknown): boolean {
  const { code, cause } = Object(thrown) as { code?: unknown; cause?: { code?: unknown } }
  return /^(E(CONN|HOST|NET|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN)|UND_ERR_(CONNECT|SOCKET))/.test(
    String(cause?.code ?? code),
  )
}
