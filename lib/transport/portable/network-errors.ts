import { invalidOption, messageOf, VigilError } from '../../api/errors.js'
import { printable } from '../../api/status.js'

// Our verdicts on the server's certificate, and its alerts about ours.
const trustFailure =
  /CERT|UNKNOWN_CA|INVALID_CA|UNABLE_TO_VERIFY|INVALID_PURPOSE|PATH_LENGTH|SUBTREE|ACCESS_DENIED|DECRYPT_ERROR/

export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code)
}

/** OpenSSL's messages are long, and its `reason` says the same. */
export function reasonOf(error: unknown): string {
  const { library, reason } = Object(error) as { library?: unknown; reason?: unknown }
  return printable(library && typeof reason === 'string' ? reason : messageOf(error)).replace(/\.$/, '')
}

/** Set by the Node dialler, which knows more of what OpenSSL refuses than a fetch bundle has room for. */
function certificateAdviceOf(error: unknown): string | undefined {
  return (error as { certificateAdvice?: string } | undefined)?.certificateAdvice
}

export function tlsError(server: string, cause: unknown): VigilError {
  const advice =
    certificateAdviceOf(cause) || 'Check the certificate authority, the server name and the client certificate.'
  return new VigilError('VIGIL_TLS', `TLS with ${server} failed: ${reasonOf(cause)}. ${advice}`, { cause })
}

export function dialError(server: string, cause: unknown): VigilError {
  if (cause instanceof VigilError) return cause
  if (certificateAdviceOf(cause) !== undefined || trustFailure.test(codeOf(cause))) return tlsError(server, cause)
  const advice = 'Check the server URL, the network, and that the server is up.'
  return new VigilError('VIGIL_CONNECT', `Cannot connect to ${server}: ${reasonOf(cause)}. ${advice}`, { cause })
}

export function proxyError(proxy: URL, reason: string, cause?: unknown): VigilError {
  if (cause instanceof VigilError) return cause
  const message = `The proxy ${proxy.protocol}//${proxy.host} failed: ${reason}. Check the proxy, its URL and its password.`
  return new VigilError('VIGIL_PROXY', message, { cause })
}

/** For a request that Node itself refuses, such as one with two values for a header that takes one. */
export function unsendableError(cause: unknown): VigilError {
  return cause instanceof VigilError ? cause : invalidOption(`The request cannot be sent: ${reasonOf(cause)}.`)
}

export function lostError(server: string, reason: string, cause?: unknown): VigilError {
  const message = `The response from ${server} was cut short: ${reason}. If this keeps happening, check the network and any proxy.`
  return new VigilError('VIGIL_CONNECTION_LOST', message, { cause })
}
