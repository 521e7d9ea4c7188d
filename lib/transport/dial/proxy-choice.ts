import { BlockList, isIP } from 'node:net'
import { invalidOption } from '../../api/errors.js'

export type Environment = Record<string, string | undefined>

/** A host as sockets want it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '')
}

export function portOf(url: URL): number {
  return Number(url.port) || { 'https:': 443, 'http:': 80 }[url.protocol] || 1080
}

export function isLoopback(host: string): boolean {
  return host === 'localhost' || inSubnet(host, '127.0.0.0', 8) || inSubnet(host, '::1')
}

/** The proxy for a server, chosen as kubectl chooses it. */
export function chooseProxy(server: URL, proxyUrl: string | undefined, env: Environment): URL | undefined {
  if (proxyUrl) return parseProxy('proxyUrl', proxyUrl)
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || ''
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'
  const host = hostOf(server)
  const value = !isLoopback(host) && read(variable).trim()
  if (!value) return undefined
  const exemptions = read('NO_PROXY').toLowerCase().split(',')
  if (exemptions.some(entry => exempts(entry.trim(), host, portOf(server)))) return undefined
  return parseProxy(variable, value.includes('://') ? value : `http://${value}`)
}

function parseProxy(origin: string, text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url?.hostname && /^(https?|socks(5h?)?):$/.test(url.protocol)) return url
  throw invalidOption(`${origin} must be a URL that starts with http://, https:// or socks5://.`)
}

function exempts(entry: string, host: string, port: number): boolean {
  if (entry === '*') return true
  const subnet = /^(.+)\/(\d+)$/.exec(entry)
  if (subnet) return inSubnet(host, subnet[1]!, Number(subnet[2]))
  const [, name = entry, onlyPort] = /^\[(.+)\]:(\d+)$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? []
  if (!name || (onlyPort && Number(onlyPort) !== port)) return false
  if (isIP(name) || isIP(host)) return inSubnet(host, name)
  return /^\*?\./.test(name) ? host.endsWith(name.replace('*', '')) : host === name || host.endsWith(`.${name}`)
}

function inSubnet(host: string, network: string, bits?: number): boolean {
  const [family, allBits] = isIP(network) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const)
  // BlockList would find every IPv4 address inside ::/0.
  if (!isIP(host) || isIP(host) !== isIP(network) || (bits ?? 0) > allBits) return false
  const subnet = new BlockList()
  subnet.addSubnet(network, bits ?? allBits, family)
  return subnet.check(host, family)
}

/** The user and password of a proxy URL, which holds them percent-encoded. */
export function proxyLogin({ username, password }: URL): [user: string, password: string] | undefined {
  const decode = (text: string): string =>
    text.replace(/(%[\da-f]{2})+/gi, run => Buffer.from(run.replaceAll('%', ''), 'hex').toString())
  return username || password ? [decode(username), decode(password)] : undefined
}

export function proxyHeaders(proxy: URL): Record<string, string> {
  const login = proxyLogin(proxy)
  return login ? { 'proxy-authorization': `Basic ${Buffer.from(login.join(':')).toString('base64')}` } : {}
}
