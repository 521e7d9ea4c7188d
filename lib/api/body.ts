import { VigilError } from './errors.js'
import { limitError, type Limits } from './limits.js'
import { httpError } from './status.js'
import type { RawResponse } from './transport.js'

type Body = AsyncIterable<Uint8Array>

export function succeeded(response: RawResponse): boolean {
  return response.status >= 200 && response.status < 300
}

export async function readText(body: Body, limits: Readonly<Limits>): Promise<string> {
  // Bytes stay off the heap until the size is known, so a small heap survives an endless body.
  const chunks: Uint8Array[] = []
  let size = 0
  for await (const chunk of body) {
    size += chunk.length
    if (size > limits.maxBodyBytes) throw limitError('A response body', 'maxBodyBytes', limits)
    chunks.push(chunk)
  }
  return decode(chunks)
}

/** The error for a failed response. The status is what matters, so a long or broken body is only cut short. */
export async function readFailure(response: RawResponse, body: Body, limits: Readonly<Limits>): Promise<VigilError> {
  const chunks: Uint8Array[] = []
  let room = limits.maxErrorBodyBytes
  try {
    for await (const chunk of body) {
      chunks.push(chunk.subarray(0, room))
      room -= chunk.length
      if (room <= 0) break
    }
  } catch {
    // Report what did arrive.
  }
  return httpError(response.status, decode(chunks), response.headers['retry-after'])
}

export async function readJson<T>(response: RawResponse, body: Body, limits: Readonly<Limits>): Promise<T> {
  if (!succeeded(response)) throw await readFailure(response, body, limits)
  const text = await readText(body, limits)
  try {
    return JSON.parse(text) as T
  } catch {
    // The parser's own message quotes the body, which may be a Secret.
    throw new VigilError(
      'VIGIL_BAD_RESPONSE',
      'The response is not JSON. Check that the URL is a Kubernetes API server.',
    )
  }
}

function decode(chunks: Uint8Array[]): string {
  const decoder = new TextDecoder()
  return chunks.map(chunk => decoder.decode(chunk, { stream: true })).join('') + decoder.decode()
}
