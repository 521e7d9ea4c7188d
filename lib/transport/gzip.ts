import { createGunzip } from 'node:zlib'
import { asNetworkError, VigilError } from '../api/errors.js'
import { limitError, type Limits } from '../api/limits.js'
import { BodyQueue } from './portable/body-queue.js'
import { reasonOf } from './portable/network-errors.js'
import { discardBody } from './portable/response.js'
import { feed } from './streams.js'

/** Decodes a gzip body as it is read, and no faster. */
export function gunzipBody(
  compressed: AsyncIterable<Uint8Array>,
  limits: Readonly<Limits>,
  signal: AbortSignal | undefined,
): AsyncIterable<Uint8Array> {
  const gunzip = createGunzip({ chunkSize: 64 * 1024 })
  const cancel = (): void => {
    gunzip.destroy()
    void discardBody(compressed)
  }
  const body = new BodyQueue({ resume: () => gunzip.resume(), cancel }, signal)
  let room = limits.maxDecompressedBytes
  const flush = feed(gunzip, {
    push(chunk) {
      if ((room -= chunk.length) >= 0) return body.push(chunk)
      body.finish(limitError('A compressed response', 'maxDecompressedBytes', limits))
      cancel()
      return false
    },
  })
  const finish = (failure?: VigilError): void => {
    flush()
    body.finish(failure)
    cancel()
  }
  gunzip.on('end', finish)
  gunzip.on('error', cause => {
    const message = `The response is not valid gzip: ${reasonOf(cause)}. Check any proxy, or set disableCompression.`
    finish(new VigilError('VIGIL_BAD_RESPONSE', message, { cause }))
  })

  async function pump(): Promise<void> {
    let empty = true
    for await (const chunk of compressed) {
      empty = false
      await new Promise(resolve => gunzip.write(chunk, resolve))
    }
    // HEAD and 304 name an encoding and have no body.
    if (empty) finish()
    else gunzip.end()
  }
  pump().catch((thrown: unknown) => finish(asNetworkError(thrown)))
  return body
}
