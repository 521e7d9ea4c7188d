// The client's side of SOCKS5 (RFC 1928), with a user and password (RFC 1929) or with neither.
import { isIP } from 'node:net'
import type { Duplex } from 'node:stream'

export interface SocksRequest {
  /** A name, which the proxy resolves, or an address with no brackets. */
  host: string
  port: number
  login: [user: string, password: string] | undefined
}

const version = 5
const loginVersion = 1
const connectCommand = 1
const methods = { none: 0, password: 2 }
const addressTypes = { ipv4: 1, name: 3, ipv6: 4 }
const refusals = [
  'general failure',
  'not allowed by its rules',
  'network unreachable',
  'host unreachable',
  'connection refused',
  'TTL expired',
  'command not supported',
  'address type not supported',
]

/** Turns a new connection to a proxy into one to `host`. What follows the proxy's reply stays in the socket, unread. */
export async function socksConnect(socket: Duplex, { host, port, login }: SocksRequest): Promise<void> {
  const request = Buffer.of(version, connectCommand, 0, ...addressOf(host), port >> 8, port & 0xff)
  const credentials = login && Buffer.of(loginVersion, ...counted('user', login[0]), ...counted('password', login[1]))
  const offered = login ? [methods.none, methods.password] : [methods.none]

  const method = await ask(socket, Buffer.of(version, offered.length, ...offered))
  if (credentials && method === methods.password) {
    socket.write(credentials)
    // Proxies differ in the version that they put first.
    const [, status] = await take(socket, 2)
    if (status !== 0) throw new Error('it refused the user and password')
  } else if (method !== methods.none) {
    throw new Error(login ? 'it takes no user and password' : 'it asks for a login, and the URL has none')
  }

  const reply = await ask(socket, request)
  if (reply !== 0) {
    throw new Error(`it answered "${refusals[reply - 1] ?? `code ${reply}`}" when asked for ${host}, port ${port}`)
  }
  // The reply ends with the proxy's own address and port, which are of no use here.
  const [, type] = await take(socket, 2)
  await take(socket, (await addressLength(socket, type)) + 2)
}

/** Sends a message, and returns the byte that follows the version in its answer. */
async function ask(socket: Duplex, message: Buffer): Promise<number> {
  socket.write(message)
  const answer = await take(socket, 2)
  if (answer[0] !== version) throw new Error('it does not speak SOCKS5')
  return answer[1]!
}

async function addressLength(socket: Duplex, type: number | undefined): Promise<number> {
  if (type === addressTypes.ipv4) return 4
  if (type === addressTypes.ipv6) return 16
  if (type === addressTypes.name) return (await take(socket, 1))[0]!
  throw new Error(`its reply has an address of unknown type ${type}`)
}

function take(socket: Duplex, count: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const events = ['readable', 'end', 'close']
    const attempt = (): void => {
      // A socket that has ended gives what it has left, however little.
      const bytes = socket.read(count) as Buffer | null
      if (!bytes && socket.readable) return
      for (const event of events) socket.off(event, attempt)
      if (bytes?.length === count) resolve(bytes)
      else reject(new Error('it closed the connection during the SOCKS5 handshake'))
    }
    for (const event of events) socket.on(event, attempt)
    attempt()
  })
}

function addressOf(host: string): number[] {
  const family = isIP(host)
  if (family === 0) return [addressTypes.name, ...counted("server's name", host)]
  if (family === 4) return [addressTypes.ipv4, ...host.split('.').map(Number)]
  // As URL writes it, an address is only hexadecimal groups, with at most one gap.
  const halves = new URL(`http://[${host}]`).hostname.slice(1, -1).split('::')
  const [head = [], tail = []] = halves.map(half => half.match(/\w+/g)?.map(group => parseInt(group, 16)))
  const groups = [...head, ...Array<number>(8 - head.length - tail.length).fill(0), ...tail]
  return [addressTypes.ipv6, ...groups.flatMap(group => [group >> 8, group & 0xff])]
}

function counted(what: string, text: string): number[] {
  const bytes = Buffer.from(text)
  if (bytes.length > 255) throw new Error(`the ${what} is longer than the 255 bytes that SOCKS5 allows`)
  return [bytes.length, ...bytes]
}
