import type { ConnectionSettings } from '../../api/connection.js'
import { invalidOption } from '../../api/errors.js'
import { chooseProxy, type Environment, hostOf, isLoopback } from './proxy-choice.js'
import { baseOf, checkConfidential, parseServer } from '../portable/server-url.js'

/** The way to one server. */
export interface Route {
  readonly url: URL
  /** The URL as it is shown: the origin and the prefix. */
  readonly server: string
  readonly prefix: string
  readonly secure: boolean
  /** May hold a password. */
  readonly proxy: URL | undefined
  /** The proxy, if it takes the requests themselves and opens no tunnel. */
  readonly forwarder: URL | undefined
  /** What to ask gzip for. Pages gain even on loopback: inflating costs less than TLS and HTTP/2 do for those bytes. */
  readonly compress: 'reads' | 'pages' | 'nothing'
}

export function routesOf(settings: ConnectionSettings, environment: Environment): Route[] {
  const { server, servers = [], proxyUrl, disableCompression } = settings
  if (Boolean(server) === servers.length > 0) {
    throw invalidOption('Give either "server", a URL, or "servers", the URLs of its replicas.')
  }
  const urls = (server ? [server] : servers).map(parseServer)
  if (urls.some(url => url.protocol !== urls[0]!.protocol)) {
    throw invalidOption('"servers" mixes https:// and http://, so a failover would drop TLS. Use one of them.')
  }
  const hasSecret = settings.token ?? settings.tokenFile ?? settings.username ?? settings.credentials
  return urls.map(url => {
    const proxy = chooseProxy(url, proxyUrl, environment)
    if (hasSecret && !settings.allowPlainHttp) checkConfidential(url, proxy !== undefined)
    const base = baseOf(url)
    const secure = url.protocol === 'https:'
    return {
      url,
      server: base,
      prefix: base.slice(url.origin.length),
      secure,
      proxy,
      // As with kubectl, a plain request goes to an HTTP proxy as it is: many allow CONNECT to port 443 only.
      forwarder: !secure && proxy?.protocol.startsWith('http') ? proxy : undefined,
      compress: disableCompression ? 'nothing' : isLoopback(hostOf(url)) ? 'pages' : 'reads',
    }
  })
}
