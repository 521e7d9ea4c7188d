import { readJson, readText } from '../../api/body.js'
import type { Limits } from '../../api/limits.js'
import type { RawResponse, TransportResponse } from '../../api/transport.js'

/** Frees a body, read or not. A stream that has already failed is as free as it can be. */
export async function discardBody(body: AsyncIterable<Uint8Array>): Promise<void> {
  try {
    const own = body as Partial<AsyncIterator<Uint8Array>> & { destroy?(): void }
    // A Node stream's iterator frees nothing unless it has been started.
    if (own.destroy) own.destroy()
    else await (own.return ? own : body[Symbol.asyncIterator]()).return?.()
  } catch {
    // Nothing is left to free.
  }
}

/** Gives a response the ways to read its body, keeping any that it has. */
export function completeResponse(raw: RawResponse, limits: Readonly<Limits>): TransportResponse {
  const { status, headers, body, link } = raw
  const own = raw as Partial<TransportResponse>
  return {
    status,
    headers,
    body,
    link,
    text: own.text?.bind(raw) ?? (() => readText(body, limits)),
    json: own.json?.bind(raw) ?? (() => readJson(raw, body, limits)),
    discard: own.discard?.bind(raw) ?? (() => discardBody(body)),
  }
}
