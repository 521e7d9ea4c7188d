import { invalidOption } from '../../api/errors.js'

/** The URL is never quoted in an error, since it may hold a password. */
export function parseServer(server: string): URL {
  const url = URL.canParse(server) ? new URL(server) : undefined
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw invalidOption('The server must be a URL that starts with https:// or http://.')
  }
  if (url.username || url.password || url.search || url.hash) {
    throw invalidOption('The server URL must have no user, password, query or fragment. Pass credentials as options.')
  }
  return url
}

/** For a request that carries a token or a password: throws unless nobody on the way could read it. */
export function checkConfidential(url: URL, isProxied = false): void {
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)
  if (url.protocol === 'https:' || (isLoopback && !isProxied)) return
  throw invalidOption(
    `The credentials would go in the clear to ${url.origin}${isProxied ? ', through a proxy' : ''}. ` +
      'Use an https:// server, or set allowPlainHttp: true if plain HTTP is meant.',
  )
}

/** The origin and path prefix, with no slash at the end. */
export function baseOf(url: URL): string {
  return url.origin + url.pathname.replace(/\/+$/, '')
}

/** A short hash that names a server or an authority in a checkpoint without disclosing it. */
export async function fingerprint(data: string | Uint8Array): Promise<string> {
  const bytes = typeof data === 'string' ? new TextEncoder().encode(data) : data
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes), 0, 8)
  return Array.from(digest, byte => byte.toString(16).padStart(2, '0')).join('')
}
