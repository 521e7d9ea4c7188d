import type { Failure } from './types.js'

const reasons: Record<number, string> = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  405: 'MethodNotAllowed',
  409: 'Conflict',
  410: 'Expired',
  413: 'RequestEntityTooLarge',
  415: 'UnsupportedMediaType',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
  504: 'Timeout',
}

interface ObjectFailure extends Failure {
  /** The object that it is about. */
  objectName?: string
}

/** A Status over HTTP, and an ordinary error for a direct call. */
export class Refusal extends Error implements Failure {
  declare readonly reason?: string
  declare readonly causes?: string[]

  constructor(
    readonly status: number,
    message: string,
    details?: Pick<ObjectFailure, 'reason' | 'causes' | 'objectName'>,
  ) {
    super(message)
    Object.assign(this, details)
  }
}

/** Not a 501, since a client takes any 5xx for a write that may have been applied. */
export function notImplemented(what: string, status = 400): Refusal {
  return new Refusal(status, `the test server does not implement ${what}; test that on a real control plane`)
}

export function statusObject({
  status,
  reason,
  message,
  causes,
  retryAfterSeconds,
  objectName: name,
}: ObjectFailure): object {
  const hasDetails = (causes ?? retryAfterSeconds ?? name) !== undefined
  return {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: message ?? 'a scripted fault',
    reason: reason ?? reasons[status],
    details: hasDetails ? { name, causes: causes?.map(cause => ({ reason: cause })), retryAfterSeconds } : undefined,
    code: status,
  }
}
