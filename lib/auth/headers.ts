import type { Impersonation } from '../api/connection.js'

/** The token without the white space around it. Throws, quoting nothing, if it cannot go in a header. */
export function cleanToken(text: string): string {
  const token = text.trim()
  if (token === '') throw new Error('it is empty')
  if (/[^ -~]/.test(token)) throw new Error('it holds a line break or another character that a header cannot carry')
  return token
}

export function basicAuthorization(username: string, password = ''): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`
}

/** HTTP/2 stacks drop a header with padding or control characters, and the request would then run as ourselves. */
export function isHeaderText(value: unknown): value is string {
  return typeof value === 'string' && !/\p{Cc}|^ | $/u.test(value)
}

// Node writes one byte per character, and the server reads UTF-8.
const asBytes = (text: string): string => Buffer.from(text).toString('latin1')

export function impersonationHeaders(as: Impersonation | undefined): Record<string, string | string[]> {
  if (!as) return {}
  const headers: Record<string, string | string[]> = { 'impersonate-user': asBytes(as.user) }
  const append = (name: string, values: string[] = []): void => {
    if (values.length > 0) headers[name] = [...(headers[name] ?? []), ...values.map(asBytes)]
  }
  if (as.uid) headers['impersonate-uid'] = asBytes(as.uid)
  append('impersonate-group', as.groups)
  for (const [key, values] of Object.entries(as.extra ?? {})) {
    const escaped = asBytes(key).replace(
      /[^\w!#$&'*+.^`|~-]/g,
      byte => `%${byte.charCodeAt(0).toString(16).padStart(2, '0')}`,
    )
    append(`impersonate-extra-${escaped.toLowerCase()}`, values)
  }
  return headers
}
