import { colon, comma, isEnclosed, openBrace, quote, scalarEnd, Scanner, skipSpace, unfinished } from './scan.js'

/** A cursor over the members of an object that has arrived whole. It stops at anything unexpected. */
export class Members {
  /** Where the current member's key opens. */
  keyStart = 0
  valueStart = 0
  readonly #bytes: Uint8Array
  readonly #end: number
  readonly #scanner = new Scanner(Infinity)
  #keyEnd = 0
  #valueEnd: number | undefined
  #separator = openBrace

  constructor(bytes: Uint8Array, start: number, end: number) {
    this.#bytes = bytes
    this.#end = end
    this.#valueEnd = start
  }

  /** Negative if the value never ends. Found only on demand, since entering a value needs no end. */
  get valueEnd(): number {
    return (this.#valueEnd ??= this.#endOf(this.valueStart))
  }

  next(): boolean {
    this.keyStart = this.#after(this.#separator, this.valueEnd)
    if (this.#bytes[this.keyStart] !== quote) return false
    this.#keyEnd = this.#endOf(this.keyStart)
    this.valueStart = this.#after(colon, this.#keyEnd)
    this.#valueEnd = undefined
    this.#separator = comma
    return this.valueStart >= 0
  }

  /** Compares bytes, so a key written with escapes matches nothing. */
  keyIs(name: string): boolean {
    if (this.#keyEnd - this.keyStart !== name.length + 2) return false
    for (let i = 0; i < name.length; i++) if (this.#bytes[this.keyStart + 1 + i] !== name.charCodeAt(i)) return false
    return true
  }

  /** Moves to the member at the end of a path of keys. */
  find(path: readonly string[]): boolean {
    for (let level = 0; this.next();) {
      if (!this.keyIs(path[level]!)) continue
      if (++level === path.length) return true
      this.enter()
    }
    return false
  }

  /** Goes on with the members of the current value. */
  enter(): void {
    this.#valueEnd = this.valueStart
    this.#separator = openBrace
  }

  #after(separator: number, at: number): number {
    if (at < 0) return unfinished
    at = skipSpace(this.#bytes, at, this.#end)
    if (this.#bytes[at] !== separator) return unfinished
    at = skipSpace(this.#bytes, at + 1, this.#end)
    return at < this.#end ? at : unfinished
  }

  #endOf(at: number): number {
    const bytes = this.#bytes
    return isEnclosed(bytes[at]) ? this.#scanner.scan(bytes, at, this.#end) : scalarEnd(bytes, at, this.#end)
  }
}
