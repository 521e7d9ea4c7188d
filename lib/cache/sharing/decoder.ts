import { joinBriefly, sizeOf, textOf } from '../../wire/bytes.js'
import type { Labels, ShareLabels } from '../forms.js'
import { mix, SkeletonParser } from './skeleton.js'
import type { PartTable } from './table.js'

const scratchBytes = 128 * 1024
const longestDocument = 4 * 1024 * 1024
/** Sharing is judged each time that this much has been tried. */
const trialBytes = 128 * 1024
const trialDocuments = 8
const longestPauseTrials = 64
/** Two documents in a row out of this many are searched everywhere, in case the data has changed its ways. */
const thoroughEvery = 64

let shared: SkeletonParser | undefined

/** With `parts`, strings, arrays and objects are shared, and all that is inside an object may be frozen. */
type Shares = 'parts' | 'strings'

/** Gives what the table already has for equal bytes. While that does not pay, it is `JSON.parse`, with rarer trials. */
export class SharingDecoder {
  readonly #table: PartTable
  readonly #shares: Shares
  #place = 0
  #documents = 0
  #triedDocuments = 0
  #triedBytes = 0
  #savedBytes = 0
  #pauseTrials = 0
  #pauseBytes = 0

  constructor(table: PartTable, resource: string, shares: Shares) {
    this.#table = table
    this.#shares = shares
    for (const char of shares + resource) this.#place = mix(this.#place, char.charCodeAt(0))
  }

  decode(json: string | readonly Uint8Array[], isFrame: boolean): unknown {
    const isText = typeof json === 'string'
    const size = isText ? json.length : sizeOf(json)
    if (this.#pauseBytes > 0) {
      this.#pauseBytes -= size
    } else if (size <= longestDocument) {
      // UTF-8 takes at most three bytes for each UTF-16 unit.
      const mostBytes = isText ? 3 * size : size
      shared ??= new SkeletonParser(scratchBytes)
      const parser = mostBytes > scratchBytes ? new SkeletonParser(mostBytes, shared) : shared
      const value = parser.parse(json, {
        table: this.#table,
        place: this.#place,
        isFrame,
        ownLevels: this.#shares === 'strings' ? 1000 : isFrame ? 2 : 1,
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
    const pays = this.#savedBytes >= this.#triedBytes / (this.#shares === 'parts' ? 4 : 16)
    this.#pauseTrials = pays ? 0 : Math.min(4 * this.#pauseTrials || 1, longestPauseTrials)
    this.#pauseBytes = this.#pauseTrials * this.#triedBytes
    this.#triedDocuments = this.#triedBytes = this.#savedBytes = 0
  }
}

/** For a form that keeps labels beside what it stores. */
export function labelSharer(table: PartTable, resource: string): ShareLabels {
  const decoder = new SharingDecoder(table, `labels of ${resource}`, 'parts')
  return labels => labels && (decoder.decode(JSON.stringify([labels]), false) as Labels[])[0]
}
