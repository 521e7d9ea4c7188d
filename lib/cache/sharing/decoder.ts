import { joinBriefly, sizeOf, textOf } from '../../wire/bytes.js'
import { paddingBytes } from '../../wire/checked-json.js'
import type { Labels, ShareLabels } from '../forms.js'
import { hashOf, mix } from './hash.js'
import { SharingParser } from './parser.js'
import type { PartTable } from './table.js'

const scratchBytes = 128 * 1024
const longestLabels = 16 * 1024
const longestDocument = 4 * 1024 * 1024
/** Sharing is judged each time that this much has been tried. */
const trialBytes = 128 * 1024
const trialDocuments = 8
const longestPauseTrials = 64
/** Two documents in a row out of this many are searched everywhere, in case the data has changed its ways. */
const thoroughEvery = 64

let shared: SharingParser | undefined

/** With `parts`, strings, arrays and objects are shared, and all that is inside an object may be frozen. */
type Shares = 'parts' | 'strings'

/** Gives what the table already has for equal bytes. While that does not pay, it is `JSON.parse`, with rarer trials. */
export class SharingDecoder {
  readonly #table: PartTable
  readonly #shares: Shares
  readonly #place: number
  #documents = 0
  #triedDocuments = 0
  #triedBytes = 0
  #savedBytes = 0
  #pauseTrials = 0
  #pauseBytes = 0

  constructor(table: PartTable, resource: string, shares: Shares) {
    this.#table = table
    this.#shares = shares
    this.#place = placeOf(shares + resource)
  }

  decode(json: string | readonly Uint8Array[], isFrame: boolean): unknown {
    const isText = typeof json === 'string'
    const size = isText ? json.length : sizeOf(json)
    if (this.#pauseBytes > 0) {
      this.#pauseBytes -= size
    } else if (size <= longestDocument) {
      // UTF-8 takes at most three bytes for each UTF-16 unit.
      const mostBytes = isText ? 3 * size : size
      shared ??= new SharingParser(scratchBytes)
      const parser = mostBytes > scratchBytes ? new SharingParser(mostBytes, shared) : shared
      const value = parser.parse(json, {
        table: this.#table,
        place: this.#place,
        isFrame,
        ownLevels: this.#shares === 'strings' ? 1000 : isFrame ? 2 : 1,
        // Strings are shared for the memory alone.
        bytesPerFind: this.#shares === 'strings' ? 0 : 24,
        isThorough: this.#documents++ % thoroughEvery < 2,
      })
      this.#judge(size, value === undefined ? 0 : parser.savedBytes)
      if (value !== undefined) return value
    }
    return JSON.parse(isText ? json : textOf(joinBriefly(json), 0, size))
  }

  #judge(size: number, savedBytes: number): void {
    this.#triedBytes += size
    this.#savedBytes += savedBytes
    if (++this.#triedDocuments < trialDocuments || this.#triedBytes < trialBytes) return
    const pays = this.#savedBytes >= this.#triedBytes / (this.#shares === 'parts' ? 8 : 16)
    this.#pauseTrials = pays ? 0 : Math.min(4 * this.#pauseTrials || 1, longestPauseTrials)
    this.#pauseBytes = this.#pauseTrials * this.#triedBytes
    this.#triedDocuments = this.#triedBytes = this.#savedBytes = 0
  }
}

const encoder = /* @__PURE__ */ new TextEncoder()
let labelWords: DataView | undefined

/** For a form that keeps labels beside what it stores. They are one part, so it needs no parser. */
export function labelSharer(table: PartTable, resource: string): ShareLabels {
  const path = placeOf(`labels of ${resource}`)
  return labels => {
    const text = JSON.stringify(labels)
    if (text === undefined || 3 * text.length > longestLabels) return labels && { ...labels }
    const words = (labelWords ??= new DataView(new ArrayBuffer(longestLabels + paddingBytes)))
    const bytes = new Uint8Array(words.buffer)
    const end = encoder.encodeInto(text, bytes).written
    const hash = hashOf(words, 0, end, path)
    const part =
      table.find(hash, path, words, 0, end) ?? table.add(Object.freeze({ ...labels }), hash, path, words, 0, end)
    bytes.fill(0, 0, end)
    return part.value as Labels
  }
}

function placeOf(name: string): number {
  return [...name].reduce((place, char) => mix(place, char.charCodeAt(0)), 0)
}
