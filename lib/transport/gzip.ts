import { createGunzip } from 'node:zlib'
import { asNetworkError, VigilError } from '../api/errors.js'
import { limitError, type Limits } from '../api/limits.js'
import { BodyQueue } from './portable/body-queue.js'
import { reasonOf } from './portable/network-errors.js'
import { discardBody } from './portable/response.js'
import { feed } from './streams.js'
import { setBackgroundTimer } from './timers.js'

// The server sends 4 KB at a time. Each piece would cost a trip to the thread pool, and a pass through every decoder.
const batchBytes = 32 * 1024
const batchMs = 10
const outputBytes = 64 * 1024

/** Decodes a gzip body as it is read, and no faster. */
export function gunzipBody(
  compressed: AsyncIterable<Uint8Array>,
  limits: Readonly<Limits>,
  signal: AbortSignal | undefined,
): AsyncIterable<Uint8Array> {
  const gunzip = createGunzip({ chunkSize: outputBytes })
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

  const batch: Uint8Array[] = []
  let waitingBytes = 0
  let cancelTimer: (() => void) | undefined
  let inflated: Promise<unknown> | undefined
  function inflate(): void {
    cancelTimer?.()
    waitingBytes = 0
    if (batch.length > 0) inflated = new Promise(resolve => gunzip.write(Buffer.concat(batch.splice(0)), resolve))
  }

  async function pump(): Promise<void> {
    let empty = true
    try {
      for await (const chunk of compressed) {
        empty = false
        if (batch.push(chunk) === 1) cancelTimer = setBackgroundTimer(inflate, batchMs)
        if ((waitingBytes += chunk.length) >= batchBytes) inflate()
        await inflated
      }
    } finally {
      inflate()
      await inflated
    }
    // HEAD and 304 name an encoding and have no body.
    if (empty) finish()
    else gunzip.end()
  }
  pump().catch((thrown: unknown) => finish(asNetworkError(thrown)))
  return body
}
