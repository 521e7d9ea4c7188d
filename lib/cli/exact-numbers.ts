// JSON.parse rounds 9007199254740993, and before Node 21 cannot show a number's source. So each number that would not be
// written back as it came is turned into a marked string before parsing, and back into digits for printing.
import type { Representation } from '../source/collection.js'
import { FrameReader } from '../wire/frame-reader.js'
import { ListDecoder, type ListItem } from '../wire/list.js'
import { backslash, quote } from '../wire/scan.js'

// Half a surrogate pair, which no string from an API server can hold.
const mark = '\udfffnumber:'
const markInJson = JSON.stringify(mark).slice(0, -1)
const markedInJson = /"\\udfffnumber:([-+.\deE]+)"/g
const jsonNumber = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i
const maxNumberBytes = 4096
const numberBytes = new Set(Buffer.from('0123456789-+.eE'))

/** A number's text as the server wrote it; undefined for any other value. */
export function numberText(value: unknown): string | undefined {
  if (typeof value === 'number') return String(value)
  return typeof value === 'string' && value.startsWith(mark) ? value.slice(mark.length) : undefined
}

export function unmarkNumbers(json: string): string {
  return json.replace(markedInJson, '$1')
}

/** Rewrites a stream of JSON, wherever its chunks are cut. */
export class NumberMarker {
  #inString = false
  #isEscaped = false
  /** The start of a number that the last chunk ended in. */
  #held: Buffer | undefined
  #inOverlongNumber = false

  push(chunk: Uint8Array): Uint8Array {
    const bytes = this.#held
      ? Buffer.concat([this.#held, chunk])
      : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length)
    this.#held = undefined
    const pieces: Buffer[] = []
    let copied = 0
    let at = this.#inOverlongNumber ? numberEnd(bytes, 0) : 0
    if (at < bytes.length) this.#inOverlongNumber = false
    while ((at = this.#nextNumber(bytes, at)) < bytes.length) {
      const start = at
      at = numberEnd(bytes, start)
      if (at - start > maxNumberBytes) {
        this.#inOverlongNumber = at === bytes.length
      } else if (at === bytes.length) {
        this.#held = bytes.subarray(start)
      } else {
        const text = bytes.toString('latin1', start, at)
        if (String(Number(text)) === text || !jsonNumber.test(text)) continue
        pieces.push(bytes.subarray(copied, start), Buffer.from(`${markInJson}${text}"`))
        copied = at
      }
    }
    const rest = bytes.subarray(copied, bytes.length - (this.#held?.length ?? 0))
    return pieces.length > 0 ? Buffer.concat([...pieces, rest]) : rest
  }

  #nextNumber(bytes: Buffer, at: number): number {
    let inString = this.#inString
    if (this.#isEscaped) at++
    for (; at < bytes.length; at++) {
      const byte = bytes[at]!
      if (byte === quote) inString = !inString
      else if (inString) at += byte === backslash ? 1 : 0
      else if (byte === 0x2d || (byte >= 0x30 && byte <= 0x39)) break
    }
    this.#inString = inString
    this.#isEscaped = at > bytes.length
    return at
  }
}

function numberEnd(bytes: Buffer, at: number): number {
  while (numberBytes.has(bytes[at]!)) at++
  return at
}

export function withExactNumbers(base: Representation = { List: ListDecoder, Frames: FrameReader }): Representation {
  return {
    ...base,
    List: class extends base.List {
      readonly #marker = new NumberMarker()

      override push(chunk: Uint8Array): ListItem[] {
        return super.push(this.#marker.push(chunk))
      }
    },
    Frames: class extends base.Frames {
      constructor(...[readChunk, ...rest]: ConstructorParameters<typeof FrameReader>) {
        const marker = new NumberMarker()
        super(() => readChunk().then(chunk => chunk && marker.push(chunk)), ...rest)
      }
    },
  }
}
