import { once } from 'node:events'
import http2 from 'node:http2'
import { buffer } from 'node:stream/consumers'
import { startTestServer } from '../../lib/testing/index.js'
import { until } from '../support/until.js'

export const pods = '/api/v1/namespaces/default/pods'
export const widgets = { group: 'example.com', version: 'v1', resource: 'widgets', kind: 'Widget' }
export const named = (name, metadata, rest) => ({ metadata: { name, ...metadata }, ...rest })
export const namesIn = items => items.map(item => item.metadata.name)

/** A server, and a client that knows nothing but node:http2. */
export async function setUp(t, options) {
  const server = await startTestServer(options)
  t.teardown(() => server.close())
  return { server, ...connect(t, server) }
}

export function connect(t, server) {
  const { token } = server
  const session = http2.connect(server.url, { ca: server.ca }).on('error', () => {})
  t.teardown(() => session.destroy())

  function open(path, query, headers, body) {
    const target = `${path}?${new URLSearchParams(query)}`
    const stream = session.request({ ':path': target, authorization: `Bearer ${token}`, ...headers })
    if (body !== undefined) stream.end(typeof body === 'string' ? body : JSON.stringify(body))
    return stream.on('error', () => {})
  }

  async function send(...request) {
    const stream = open(...request)
    const [headers] = await once(stream, 'response')
    const bytes = await buffer(stream)
    return {
      status: headers[':status'],
      headers,
      bytes,
      get json() {
        return JSON.parse(bytes)
      },
    }
  }

  /** Resolves once the server has the request. */
  async function watch(query, path = pods, headers) {
    const before = server.counts.watch
    const stream = open(path, { watch: true, ...query }, headers).setEncoding('utf8')
    const seen = {
      stream,
      text: '',
      ended: new Promise(resolve => stream.on('end', resolve)),
      frames: () => seen.text.split('\n').slice(0, -1).map(JSON.parse),
      story: () =>
        seen.frames().map(({ type, object }) => `${type} ${object.code ?? object.metadata.name ?? ''}`.trim()),
    }
    stream.on('response', headers => (seen.status = headers[':status'])).on('data', text => (seen.text += text))
    await until(() => server.counts.watch > before)
    return seen
  }

  /** After two round trips, whatever the server had written has arrived. */
  async function settle() {
    for (let trip = 0; trip < 2; trip++) {
      await new Promise((resolve, reject) => session.ping(error => (error ? reject(error) : resolve())))
    }
  }

  return { session, open, send, watch, settle }
}
