import type { IncomingMessage, ServerResponse } from 'node:http'
import { gzipSync } from 'node:zlib'
import { Refusal, statusObject } from './refusal.js'
import type { Failure, LoggedRequest, RequestKind } from './types.js'

const gzipAboveBytes = 128 * 1024
const maxBodyBytes = 3 * 1024 * 1024

const resourcePath =
  /^\/(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?!\/status$))?\/([^/]+)(?:\/([^/]+)(?:\/([^/]+))?)?$/

/** One request and its response, over either protocol: node:http2 imitates the HTTP/1.1 objects. */
export class Exchange {
  readonly request: LoggedRequest
  readonly apiVersion: string | undefined
  readonly name: string | undefined
  readonly subresource: string | undefined
  /** The client's own check of its connection, which tests of other things must not notice. */
  readonly isCheck: boolean
  holdsHeaders = false
  cutsBody = false
  readonly #incoming: IncomingMessage

  constructor(
    incoming: IncomingMessage,
    readonly response: ServerResponse,
    /** Which of the server's connections carries it, counting from 1. */
    readonly connection: number,
    /** The request itself, if it asks for a WebSocket. */
    readonly upgrade?: IncomingMessage,
  ) {
    this.#incoming = incoming
    const { method = 'GET', url = '' } = incoming
    // node:http2 resets a request that nobody has read, even while flow control holds back the end of its response.
    if (method === 'GET') incoming.resume()
    const [, path = '', search] = /^([^?]*)\??(.*)$/s.exec(url) ?? []
    const query = Object.fromEntries(new URLSearchParams(search))
    const [, coreVersion, groupVersion, namespace, resource, name, subresource] =
      resourcePath.exec(path)?.map(decode) ?? []
    this.apiVersion = coreVersion ?? groupVersion
    this.name = name
    this.isCheck = query.kubevigil === 'check'
    this.subresource = subresource
    const kind = method !== 'GET' || name ? 'other' : kindOfRead(path, query, resource)
    const headers = Object.fromEntries(Object.entries(incoming.headers))
    this.request = { kind, method, path, query, headers, resource, namespace }
  }

  async readJson(): Promise<unknown> {
    const chunks: Buffer[] = []
    let size = 0
    for await (const chunk of this.#incoming as AsyncIterable<Buffer>) {
      if ((size += chunk.length) <= maxBodyBytes) chunks.push(chunk)
    }
    if (size > maxBodyBytes) throw new Refusal(413, `the limit is ${maxBodyBytes} bytes`)
    if (size === 0) return undefined
    try {
      return JSON.parse(Buffer.concat(chunks).toString())
    } catch {
      throw new Refusal(400, 'the body is not JSON')
    }
  }

  send(status: number, text: string, headers: Record<string, string> = {}): void {
    let body = Buffer.from(`${text}\n`)
    if (this.cutsBody) body = body.subarray(0, body.length >>> 1)
    if (body.length > gzipAboveBytes && /\bgzip\b/.test(String(this.request.headers['accept-encoding']))) {
      body = gzipSync(body, { level: 1 })
      this.response.setHeader('content-encoding', 'gzip')
    }
    this.response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(body)
  }

  refuse(failure: Failure, text?: string): void {
    const headers: Record<string, string> = text === undefined ? {} : { 'content-type': 'text/plain; charset=utf-8' }
    if (failure.retryAfterSeconds !== undefined) headers['retry-after'] = String(failure.retryAfterSeconds)
    this.send(failure.status, text ?? JSON.stringify(statusObject(failure)), headers)
  }

  refuseInStream(failure: Failure): void {
    this.openStream()
    this.response.end(errorFrame(failure))
  }

  openStream(): void {
    this.response.setHeader('content-type', 'application/json')
    if (!this.holdsHeaders) this.response.flushHeaders()
  }
}

export function frame(type: string, objectJson: string): string {
  return `{"type":"${type}","object":${objectJson}}\n`
}

export function errorFrame(failure: Failure): string {
  return frame('ERROR', JSON.stringify(statusObject(failure)))
}

export function isTrue(parameter: string | undefined): boolean {
  return parameter === 'true' || parameter === '1'
}

function kindOfRead(path: string, query: Record<string, string>, resource: string | undefined): RequestKind {
  if (!resource) return /^\/apis?(\/|$)/.test(path) ? 'discovery' : 'other'
  if (isTrue(query.watch)) return 'watch'
  if (query.continue) return 'page'
  return query.resourceVersionMatch ? 'probe' : 'list'
}

function decode(segment: string | undefined): string | undefined {
  try {
    return segment && decodeURIComponent(segment)
  } catch {
    // No name holds "%", so this one will not be found.
    return segment
  }
}
