import { invalidOption } from '../../api/errors.js'
import { jsonBody } from '../../api/json-body.js'
import { aBoolean, aDuration, anObject, aSignal, aString, checkOptions, type Rule } from '../../api/options.js'
import { requestTarget } from '../../api/paths.js'
import { type ConnectionObserver, type TransportRequest, unguardedWatchMs } from '../../api/transport.js'

export type HeaderMap = Record<string, string | string[]>

/** A request that has been checked and encoded, ready for any protocol. */
export interface Outgoing {
  readonly method: string
  /** The path and query, without the server's prefix. */
  readonly target: string
  readonly headers: HeaderMap
  readonly body: Uint8Array | undefined
  readonly signal: AbortSignal | undefined
  readonly stream: Exclude<TransportRequest['stream'], 'list'>
  /** A streaming list is a watch in all but that it may be compressed. */
  readonly isStreamingList?: boolean
  readonly upgrade?: TransportRequest['upgrade']
  /** Its observer, and the caller's own headers for the checks. */
  readonly observed?: { readonly observer: ConnectionObserver; readonly headers: HeaderMap | undefined }
  /** Sent by the library beside a request of the program's. */
  readonly background?: boolean
}

const token = /^[\w!#$%&'*+.^`|~-]+$/
const framingHeaders =
  /^(connection|content-length|expect|host|http2-settings|keep-alive|proxy-connection|te|transfer-encoding|upgrade)$/

export const targetRules = { path: aString, query: anObject, headers: anObject, signal: aSignal }

const requestRules: Record<string, Rule> = {
  method: ['an HTTP method', value => typeof value === 'string' && token.test(value) && !/^connect$/i.test(value)],
  ...targetRules,
  body: ['anything', () => true],
  timeoutMs: aDuration,
  stream: ['"watch", "list" or "log"', value => value === 'watch' || value === 'list' || value === 'log'],
  urgent: aBoolean,
}

export function isHeaderValue(value: unknown): value is string {
  return typeof value === 'string' && /^[\t -~\x80-\xff]*$/.test(value)
}

/** Lower-cases the names. A value is never quoted in an error, since it may be a secret. */
export function checkHeaders(given: HeaderMap = {}): HeaderMap {
  // The server would take it for no impersonation, and grant all of the client's own rights.
  if (Object.entries(given).some(([name, value]) => /^impersonate-user$/i.test(name) && !String(value ?? '').trim())) {
    throw invalidOption('The header "impersonate-user" is empty. Name a user, or leave the header out.')
  }
  const entries = Object.entries(given).filter(([, value]) => value !== undefined)
  return Object.fromEntries(
    entries.map(([givenName, value]) => {
      const name = givenName.toLowerCase()
      if (!token.test(name) || framingHeaders.test(name)) {
        throw invalidOption(`The header ${JSON.stringify(givenName)} cannot be set on a request. Leave it out.`)
      }
      if (![value].flat().every(isHeaderValue)) {
        throw invalidOption(`The header "${name}" must be Latin-1 text with no line break or control character.`)
      }
      return [name, typeof value === 'string' ? value.trim() : value.map(each => each.trim())]
    }),
  )
}

/** A request that names a user of its own must not keep the groups of the one that the client impersonates. */
export function mergeHeaders(base: HeaderMap, own: HeaderMap): HeaderMap {
  if (!own['impersonate-user']) return { ...base, ...own }
  return { ...Object.fromEntries(Object.entries(base).filter(([name]) => !name.startsWith('impersonate-'))), ...own }
}

/** The observer is internal, so the check of options must neither refuse it nor name it. */
export function withoutObserver<T extends object>(request: T): T {
  if (!Object.hasOwn(Object(request) as T, 'observer')) return request
  const rest: T & { observer?: unknown } = { ...request }
  delete rest.observer
  return rest
}

export function prepareRequest(request: TransportRequest, defaultHeaders: HeaderMap): Outgoing {
  if (request?.stream === 'upgrade' && request.upgrade) {
    const { upgrade, stream, ...plain } = request
    return { ...prepareRequest(plain, defaultHeaders), stream, upgrade }
  }
  checkOptions('request', request, requestRules)
  const method = request.method?.toUpperCase() ?? 'GET'
  const target = requestTarget(request.path, request.query)
  const body = encodeBody(request.body)
  if (body && (method === 'GET' || method === 'HEAD')) {
    throw invalidOption(`A ${method} request cannot have a body. Set the method, or leave the body out.`)
  }
  const headers: HeaderMap = mergeHeaders(
    { accept: 'application/json', ...defaultHeaders },
    checkHeaders(request.headers),
  )
  if (body) headers['content-type'] ??= method === 'PATCH' ? patchType(request.body) : 'application/json'
  const { signal, stream } = request
  if (stream === 'list') return { method, target, headers, body, signal, stream: 'watch', isStreamingList: true }
  return { method, target, headers, body, signal, stream }
}

// The API server refuses a PATCH in plain application/json.
function patchType(body: unknown): string {
  return Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json'
}

function encodeBody(body: unknown): Uint8Array | undefined {
  if (body === undefined) return undefined
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength)
  if (body instanceof ArrayBuffer) return new Uint8Array(body)
  return new TextEncoder().encode(typeof body === 'string' ? body : jsonBody(body))
}

/** For a connection with no PING: a watch's target with a short lifetime, so that its end proves life. */
export function shortenWatch({ target, stream }: Outgoing): { target: string; lifetimeMs?: number } {
  if (stream !== 'watch') return { target }
  const [path] = target.split('?')
  const query = new URLSearchParams(target.slice(path!.length))
  const askedMs = Number(query.get('timeoutSeconds')) * 1000
  if (askedMs > 0 && askedMs <= unguardedWatchMs) return { target, lifetimeMs: askedMs }
  query.set('timeoutSeconds', String(unguardedWatchMs / 1000))
  return { target: `${path}?${query}`, lifetimeMs: unguardedWatchMs }
}
