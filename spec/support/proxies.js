import { once } from 'node:events'
import http from 'node:http'
import http2 from 'node:http2'
import https from 'node:https'
import net from 'node:net'

export const proxyKinds = ['http', 'https', 'h2', 'socks5']

/**
 * Starts a proxy on loopback. Whatever host a client names, the proxy goes to that port of 127.0.0.1.
 *
 * `kind` is one of `proxyKinds`; `https` and `h2` need `certificate`, a `{ cert, key }` for 127.0.0.1 or localhost.
 * With `login`, a `{ username, password }`, it lets nobody else in, and `url` holds them percent-encoded.
 * `requests` lists each `{ target, headers }` that was let in.
 */
export async function startProxy({ kind = 'http', certificate, login } = {}) {
  const requests = []
  const sockets = new Set()
  const track = socket => {
    sockets.add(socket)
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket))
  }
  const gate = {
    login,
    admits: headers => !login || headers['proxy-authorization'] === basic(login),
    tunnel(client, target, headers, answer) {
      requests.push({ target, headers })
      const upstream = track(net.connect({ port: Number(target.split(':').at(-1)), host: '127.0.0.1', noDelay: true }))
      const refuse = () => client.destroyed || answer(502)
      client.on('close', () => upstream.destroy()).on('end', () => client.destroy())
      upstream.once('error', refuse).on('connect', () => {
        upstream.off('error', refuse).on('error', () => client.destroy())
        if (client.destroyed) return
        answer(200)
        client.pipe(upstream).pipe(client)
      })
    },
    forward(request, response) {
      const { 'proxy-authorization': _, ...headers } = request.headers
      const { port, pathname, search } = new URL(request.url)
      requests.push({ target: request.url, headers: request.headers })
      const options = { host: '127.0.0.1', port, path: pathname + search, method: request.method, headers }
      const onward = http.request({ ...options, agent: false }, answer => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders()
        answer.pipe(response)
      })
      response.on('close', () => onward.destroy())
      request.pipe(onward.on('error', () => response.destroy()))
    },
  }

  const servers = {
    http: () => serveHttp1(http.createServer(), gate),
    https: () => serveHttp1(https.createServer(certificate), gate),
    h2: () => serveHttp2(http2.createSecureServer(certificate), gate),
    socks5: () => net.createServer({ noDelay: true }, client => serveSocks(client, gate).catch(() => client.destroy())),
  }
  const server = servers[kind]().on('connection', track)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  const userinfo = login ? `${encodeURIComponent(login.username)}:${encodeURIComponent(login.password)}@` : ''
  return {
    port,
    url: `${kind === 'h2' ? 'https' : kind}://${userinfo}127.0.0.1:${port}`,
    requests,
    get openSockets() {
      return sockets.size
    },
    async close() {
      for (const socket of sockets) socket.destroy()
      await new Promise(resolve => server.close(resolve))
    },
  }
}

function basic({ username, password }) {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`
}

function serveHttp1(server, gate) {
  server.on('request', (request, response) => {
    if (gate.admits(request.headers)) gate.forward(request, response)
    else response.writeHead(407).end()
  })
  return server.on('connect', ({ url, headers }, client) => {
    const answer = status => client[status === 200 ? 'write' : 'end'](`HTTP/1.1 ${status} -\r\n\r\n`)
    client.on('error', () => {})
    if (gate.admits(headers)) gate.tunnel(client, url, headers, answer)
    else answer(407)
  })
}

function serveHttp2(server, gate) {
  return server.on('stream', (client, headers) => {
    const answer = status => client.respond({ ':status': status }, { endStream: status !== 200 })
    client.on('error', () => {})
    if (gate.admits(headers)) gate.tunnel(client, headers[':authority'], headers, answer)
    else answer(407)
  })
}

async function serveSocks(client, gate) {
  const take = async count => {
    for (;;) {
      const bytes = count === 0 ? Buffer.alloc(0) : client.read(count)
      if (bytes) return bytes
      if (client.readableEnded) throw new Error('The client left.')
      await once(client, 'readable')
    }
  }
  const takeCounted = async () => take((await take(1))[0])

  await take(1)
  const method = gate.login ? 2 : 0
  if (!(await takeCounted()).includes(method)) return client.end(Buffer.of(5, 0xff))
  client.write(Buffer.of(5, method))
  if (gate.login) {
    await take(1)
    const given = { username: String(await takeCounted()), password: String(await takeCounted()) }
    if (basic(given) !== basic(gate.login)) return client.end(Buffer.of(1, 1))
    client.write(Buffer.of(1, 0))
  }
  const hosts = {
    1: async () => (await take(4)).join('.'),
    3: async () => String(await takeCounted()),
    4: async () => new URL(`http://[${(await take(16)).toString('hex').match(/.{4}/g).join(':')}]`).hostname,
  }
  const host = await hosts[(await take(4))[3]]()
  const port = (await take(2)).readUInt16BE()
  gate.tunnel(client, `${host}:${port}`, {}, status => {
    client[status === 200 ? 'write' : 'end'](Buffer.of(5, status === 200 ? 0 : 5, 0, 1, 0, 0, 0, 0, 0, 0))
  })
}
