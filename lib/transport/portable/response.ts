import { readJson, readText } from '../../api/body.js'
import type { VigilError } from '../../api/errors.js'
import type { Limits } from '../../api/limits.js'
import { discreet } from '../../api/secrets.js'
import type { RawResponse, TransportRequest, TransportResponse } from '../../api/transport.js'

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
export function completeResponse(
  raw: RawResponse,
  request: TransportRequest,
  limits: Readonly<Limits>,
): TransportResponse {
  const { status, headers, body, link } = raw
  const own = raw as Partial<TransportResponse>
  return {
    status,
    headers,
    body,
    link,
    text: own.text?.bind(raw) ?? (() => readText(body, limits)),
    json: <T>() =>
      (own.json?.<T>() ?? readJson<T>(raw, body, limits)).catch((error: VigilError) =>
        Promise.reject(discreet(error, request.method, request.path)),
      ),
    discard: own.discard?.bind(raw) ?? (() => discardBody(body)),
  }
}
