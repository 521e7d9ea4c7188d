import type { ConnectionSettings } from '../api/connection.js'
import type { Entry } from './entry.js'
import { certificatesIn } from './pem.js'

function urlIn(entry: Entry, field: string, text: string, schemes: string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url
  throw entry.error(field, `must be a URL that starts with ${schemes.map(scheme => `${scheme}://`).join(' or ')}.`)
}

/** As in kubectl, that means http. */
export function hasNoScheme(cluster: Entry): boolean {
  return /^[^/]+\/?$/.test(cluster.required('server').trim())
}

/** The server's URL, and the name and password that it held, if any. */
export function serverOf(cluster: Entry): Pick<ConnectionSettings, 'server' | 'username' | 'password'> {
  const text = cluster.required('server').trim()
  const url = urlIn(cluster, 'server', hasNoScheme(cluster) ? `http://${text}` : text, ['https', 'http'])
  const server = url.origin + url.pathname.replace(/\/+$/, '')
  if (!url.username) return { server }
  const [username, password] = cluster.check('server', () => [url.username, url.password].map(decodeURIComponent))
  return { server, username, password }
}

export function routeOf(cluster: Entry): ConnectionSettings {
  const proxyUrl = cluster.text('proxy-url')?.trim()
  if (proxyUrl) urlIn(cluster, 'proxy-url', proxyUrl, ['http', 'https', 'socks5'])
  return { proxyUrl, disableCompression: cluster.flag('disable-compression') || undefined }
}

export function authorityIn(entry: Entry, field: string): Pick<ConnectionSettings, 'ca' | 'caFile'> | undefined {
  const authority = entry.pem(field)
  if (!authority) return undefined
  entry.check(authority.field, () => certificatesIn(authority.text))
  return authority.file ? { caFile: authority.file } : { ca: authority.text }
}

export function trustOf(cluster: Entry): ConnectionSettings {
  const authority = authorityIn(cluster, 'certificate-authority')
  const insecure = cluster.flag('insecure-skip-tls-verify')
  if (authority && insecure) {
    throw cluster.error('insecure-skip-tls-verify', 'cannot be used with a certificate authority. Remove one of them.')
  }
  return { ...authority, insecureSkipTlsVerify: insecure || undefined, tlsServerName: cluster.text('tls-server-name') }
}
