import type { Limits } from '../api/limits.js'
import { isRecord, type WatchFrame } from '../api/objects.js'
import { HeldBytes, textOf, viewOf } from './bytes.js'
import { type GrammarCheck, grammarCheck } from './grammar-check.js'
import { dropManagedFields, textWithoutManagedFields } from './managed-fields.js'
import type { DecodeOptions } from './options.js'
import { badResponse, checkLimits, parseBy, safeBytesOf } from './refusals.js'
import { isSpace, newline, openBrace, Scanner } from './scan.js'

const what = 'A watch frame'
const frameTypes: readonly unknown[] = ['MODIFIED', 'ADDED', 'DELETED', 'BOOKMARK', 'ERROR']
const maxRunBytes = 256 * 1024
/** Option `decode` works on bytes, so for it a run pays only where lines are this short. */
const shortLineBytes = 1024

/** Turns the body of one watch response into frames. It is of no further use once it has thrown. */
export class FrameDecoder {
  readonly #limits: Readonly<Limits>
  readonly #omitManagedFields: boolean
  readonly #options: DecodeOptions
  readonly #takesBytes: boolean
  readonly #safeBytes: number
  readonly #scanner: Scanner
  readonly #held = new HeldBytes()
  /** True until the stream shows a layout other than one frame a line. */
  #lineByLine = true
  #owesNewline = false
  /** True while the stream is ASCII and nothing is cut from it, so that its lines can be decoded together. */
  #inRuns: boolean
  #checkGrammar: GrammarCheck | undefined

  constructor(limits: Readonly<Limits>, options: DecodeOptions = {}) {
    this.#limits = limits
    this.#omitManagedFields = options.omitManagedFields ?? false
    this.#options = options
    this.#takesBytes = Boolean(options.parser ?? options.decode)
    this.#inRuns = !options.parser
    this.#safeBytes = safeBytesOf(limits)
    this.#scanner = new Scanner(limits.maxDepth)
  }

  /** True in mid-frame. */
  get pending(): boolean {
    return this.#held.size > 0
  }

  /** Appends every frame that this chunk completes. A bad frame throws, and those before it stay in `frames`. */
  push(chunk: Uint8Array, frames: WatchFrame[]): void {
    let at = 0
    let mayRun = this.#inRuns && chunk.length <= maxRunBytes
    while (at < chunk.length) {
      if (!this.pending) {
        const byte = chunk[at]
        if (isSpace(byte)) {
          if (byte === newline) this.#owesNewline = false
          at++
          continue
        }
        if (byte !== openBrace) throw badResponse(`${what} is not a JSON object`)
        if (this.#owesNewline) this.#lineByLine = false
        if (mayRun && this.#lineByLine) {
          mayRun = false
          at = this.#takeRun(chunk, at, frames)
          continue
        }
      }
      const lineEnd = this.#lineByLine ? chunk.indexOf(newline, at) : -1
      if (lineEnd >= 0 && this.#takeShortLine(chunk, at, lineEnd, frames)) at = lineEnd + 1
      else at = this.#scan(chunk, at, lineEnd, frames)
    }
  }

  /** Takes whole lines for as long as nothing about them is unusual, and returns the offset after them. */
  #takeRun(chunk: Uint8Array, start: number, frames: WatchFrame[]): number {
    const end = chunk.lastIndexOf(newline) + 1
    if (end <= start) return start
    if (this.#takesBytes && chunk.indexOf(newline, start) - start > shortLineBytes) return start
    const text = textOf(chunk, start, end)
    // Only in ASCII are offsets in the text also offsets in the bytes.
    this.#inRuns = text.length === end - start && !(this.#omitManagedFields && text.includes('"managedFields"'))
    let at = 0
    while (this.#inRuns && at < text.length && text.charCodeAt(at) === openBrace) {
      const lineEnd = text.indexOf('\n', at)
      if (lineEnd - at > this.#safeBytes || !this.#takeLine(text.slice(at, lineEnd), frames)) break
      at = lineEnd + 1
    }
    return start + at
  }

  #takeShortLine(chunk: Uint8Array, start: number, end: number, frames: WatchFrame[]): boolean {
    const held = this.#held
    if (held.size + end - start > this.#safeBytes) return false
    const line =
      this.pending || this.#takesBytes ? [...held.pieces, viewOf(chunk, start, end)] : this.#textOf(chunk, start, end)
    if (!this.#takeLine(line, frames)) return false
    if (this.pending) {
      held.take()
      this.#scanner.reset()
    }
    return true
  }

  /** A line that parses is a frame, with no need to look for its end. */
  #takeLine(line: string | Uint8Array[], frames: WatchFrame[]): boolean {
    let value: unknown
    try {
      const { decode } = this.#options
      value = typeof line !== 'string' ? this.#parse(line) : decode ? decode(line, true) : JSON.parse(line)
    } catch {
      return (this.#lineByLine = false)
    }
    frames.push(this.#frameOf(value))
    return true
  }

  /** Reads to the end of the frame or of the chunk, and returns that offset. */
  #scan(chunk: Uint8Array, start: number, lineEnd: number, frames: WatchFrame[]): number {
    const held = this.#held
    const scanned = this.#scanner.scan(viewOf(chunk, 0, chunk.length), start, chunk.length)
    const end = scanned < 0 ? chunk.length : scanned
    if (lineEnd >= 0 && lineEnd < end) this.#lineByLine = false
    checkLimits(what, held.size + end - start, scanned, this.#limits)
    held.add(chunk, start, end)
    if (scanned >= 0) {
      this.#checkGrammar = undefined
      this.#owesNewline = true
      frames.push(this.#frameOf(this.#parse(held.take())))
    } else if (this.#checkGrammar) {
      this.#checkGrammar(viewOf(chunk, start, end))
    } else if (!this.#lineByLine) {
      held.pieces.forEach((this.#checkGrammar = grammarCheck()))
    }
    return end
  }

  #parse(pieces: Uint8Array[]): unknown {
    return parseBy(this.#options, what, pieces, true)
  }

  #textOf(bytes: Uint8Array, start: number, end: number): string {
    return this.#omitManagedFields ? textWithoutManagedFields(bytes, start, end, true) : textOf(bytes, start, end)
  }

  #frameOf(value: unknown): WatchFrame {
    const { type, object } = value as Record<string, unknown>
    if (!frameTypes.includes(type)) throw badResponse(`${what} has no type, or an unknown one`)
    if (!isRecord(object)) throw badResponse(`${what} holds no object`)
    if (this.#omitManagedFields) dropManagedFields(object)
    return value as WatchFrame
  }
}
