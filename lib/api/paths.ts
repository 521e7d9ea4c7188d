import { invalidOption } from './errors.js'

export type Query = Record<string, string | number | boolean | readonly string[] | undefined>

/** Whether the API server accepts this as a name. Servers decode `%2F` before routing, so escaping is not enough. */
export function isPathSegment(value: unknown): value is string {
  return typeof value === 'string' && /^(?!\.\.?$)[^/%\p{Cs}]+$/u.test(value)
}

export function pathSegment(what: string, value: string): string {
  if (isPathSegment(value)) return encodeURIComponent(value)
  throw invalidOption(
    `The ${what} ${JSON.stringify(value)} is not valid: it must not be empty, "." or "..", or hold "/" or "%".`,
  )
}

/** The path and query as they go on the wire. */
export function requestTarget(path: string, query: Query = {}): string {
  if (typeof path !== 'string' || !/^\/(?!\/)[!"$-[\]-~]*$/.test(path) || /\/(\.|%2e){1,2}(\/|\?|$)/i.test(path)) {
    throw invalidOption(
      `The path ${JSON.stringify(path)} is not valid: it must start with one "/", be percent-encoded, and have no "." or ".." part.`,
    )
  }
  const search = new URLSearchParams()
  for (const [name, value] of Object.entries(query)) {
    if (value === undefined) continue
    for (const each of Array.isArray(value) ? value : [value]) search.append(name, String(each))
  }
  const text = search.toString()
  return text ? `${path}${path.includes('?') ? '&' : '?'}${text}` : path
}
