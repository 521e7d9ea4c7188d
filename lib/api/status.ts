import { type ErrorCode, VigilError } from './errors.js'
import { isRecord, type Status } from './objects.js'

const maxQuotedChars = 500

const meanings: Record<number, [ErrorCode, string]> = {
  400: ['VIGIL_BAD_REQUEST', 'Check the selectors and the body.'],
  401: ['VIGIL_UNAUTHORIZED', 'Check the credentials, or sign in again.'],
  403: ['VIGIL_FORBIDDEN', 'Grant that right with RBAC, or narrow the namespace.'],
  404: ['VIGIL_NOT_FOUND', 'Check that it exists on this cluster.'],
  409: ['VIGIL_CONFLICT', 'Read the object again, then retry.'],
  410: ['VIGIL_EXPIRED', 'List again for a current version.'],
  422: ['VIGIL_BAD_REQUEST', 'Check the options and the body.'],
  429: ['VIGIL_THROTTLED', 'Wait, then retry.'],
}

function meaningOf({ code, reason, details, message }: Status): [ErrorCode, string] {
  const causes = Array.isArray(details?.causes) ? details.causes : []
  if (code === 504 && causes.some(cause => cause?.reason === 'ResourceVersionTooLarge')) {
    return ['VIGIL_FUTURE_VERSION', 'List again for a version that the server has.']
  }
  if (code === 409 && reason === 'AlreadyExists') return ['VIGIL_CONFLICT', 'Use that object, or choose another name.']
  // An apply that does not fit the schema, though only the body is at fault.
  if (code === 500 && /^failed to create typed patch object/.test(String(message))) {
    return ['VIGIL_BAD_REQUEST', 'Correct that field.']
  }
  if (code >= 500) return ['VIGIL_SERVER', 'Retry later, and check the health of the API server.']
  if (code >= 300 && code < 400) return ['VIGIL_HTTP', 'Redirects are not followed: set the server to the final URL.']
  return meanings[code] ?? ['VIGIL_HTTP', message ? '' : 'Check the server URL and the request.']
}

/** One short line with no control characters, safe to put in a message. */
export function printable(text: string, maxChars = maxQuotedChars): string {
  const line = text
    .slice(0, maxChars)
    .replace(/[\p{Cc}\p{Bidi_Control}\s]+/gu, ' ')
    .trim()
  return text.length > maxChars ? `${line}…` : line
}

export function statusError(status: Status, retryAfterMs?: number): VigilError {
  const [code, advice] = meaningOf(status)
  const reason = typeof status.reason === 'string' && status.reason ? ` ${printable(status.reason)}` : ''
  const said = typeof status.message === 'string' ? printable(status.message).replace(/\.$/, '') : ''
  const seconds = status.details?.retryAfterSeconds
  return new VigilError(code, `The server answered ${status.code}${reason}${said && `: ${said}`}. ${advice}`.trim(), {
    status,
    retryAfterMs: retryAfterMs ?? (typeof seconds === 'number' && seconds >= 0 ? seconds * 1000 : undefined),
  })
}

/** The message of a refusal, with the advice of a caller that knows more in place of the general one. */
export function withAdvice({ status, message }: VigilError, advice: string): string {
  const general = status && meaningOf(status)[1]
  return general && message.endsWith(general) ? message.slice(0, -general.length) + advice : message
}

/** The error in an ERROR frame. */
export function frameError(object: Record<string, unknown>): VigilError {
  return statusError({ ...object, code: typeof object.code === 'number' ? object.code : 500 })
}

/** The error for a failed HTTP response, whose body may be a Status, plain text or HTML. */
export function httpError(httpStatus: number, bodyText: string, retryAfter?: string): VigilError {
  return statusError({ ...statusIn(bodyText), code: httpStatus }, parseRetryAfter(retryAfter))
}

function statusIn(bodyText: string): Omit<Status, 'code'> {
  try {
    const body: unknown = JSON.parse(bodyText)
    if (isRecord(body) && body.kind === 'Status') return body
  } catch {
    // Gateways and API Priority and Fairness answer in text.
  }
  return { message: printable(bodyText) }
}

function parseRetryAfter(header: string | undefined): number | undefined {
  if (!header) return undefined
  if (/^\s*\d+\s*$/.test(header)) return Number(header) * 1000
  const waitMs = Date.parse(header) - Date.now()
  return waitMs > 0 ? waitMs : undefined
}
