import type { IncomingHttpHeaders } from 'node:http'
import type { Readable } from 'node:stream'
import type { HeaderMap, Outgoing } from './portable/request.js'
import type { Route } from './dial/route.js'

/** Feeds a stream to a sink, with backpressure. The function returned hands over what a paused stream still holds. */
export function feed(stream: Readable, sink: { push(chunk: Uint8Array): boolean }): () => void {
  const onData = (chunk: Uint8Array): unknown => sink.push(chunk) || stream.pause()
  stream.on('data', onData)
  return () => {
    stream.off('data', onData)
    for (let chunk; stream.readableLength > 0 && (chunk = stream.read() as Uint8Array | null);) sink.push(chunk)
  }
}

export function requestHeaders(request: Outgoing, { compress }: Route): HeaderMap {
  const { method, target, headers, body, stream, isStreamingList } = request
  const gains = compress === 'reads' || (compress === 'pages' && (isStreamingList || /[?&]limit=/.test(target)))
  return {
    // A gateway that compresses a stream may hold its bytes back. A streaming list then falls back on pages.
    ...(gains && method === 'GET' && (!stream || isStreamingList) && { 'accept-encoding': 'gzip' }),
    ...(body && { 'content-length': String(body.length) }),
    ...headers,
  }
}

export function responseHeaders(received: IncomingHttpHeaders): Record<string, string> {
  const entries = Object.entries(received).filter(([name]) => !name.startsWith(':'))
  return Object.fromEntries(entries.map(([name, value]) => [name, [value].flat().join(', ')]))
}
