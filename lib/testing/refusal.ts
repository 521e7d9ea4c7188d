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

/** A Status over HTTP, and an ordinary error for a direct call. */
export class Refusal extends Error implements Failure {
  declare readonly reason?: string
  declare readonly causes?: string[]

  constructor(
    readonly status: number,
    message: string,
    details?: Pick<Failure, 'reason' | 'causes'>,
  ) {
    super(message)
    Object.assign(this, details)
  }
}

export function statusObject({ status, reason, message, causes, retryAfterSeconds }: Failure): object {
  const hasDetails = causes !== undefined || retryAfterSeconds !== undefined
  return {
    kind: 'Status',
    apiVersion: 'v1',
    metadata: {},
    status: 'Failure',
    message: message ?? 'a scripted fault',
    reason: reason ?? reasons[status],
    details: hasDetails ? { causes: causes?.map(cause => ({ reason: cause })), retryAfterSeconds } : undefined,
    code: status,
  }
}
