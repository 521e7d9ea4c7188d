// The package's index also loads agents that reach into Node's internals, so only this part is imported.
declare module 'http2-wrapper/source/client-request.js' {
  import type { ClientRequest, RequestOptions } from 'node:http'
  import type { ClientHttp2Session } from 'node:http2'

  const Http2Request: new (url: string, options: RequestOptions & { h2session: ClientHttp2Session }) => ClientRequest
  export default Http2Request
}
