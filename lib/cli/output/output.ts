import type { Writable } from 'node:stream'
import type { Format, Row } from '../formats/format.js'

const maxGatheredChars = 64 * 1024

/** Writes rows in batches, and knows when the stream has taken them. */
export class Output {
  readonly #stream: Writable
  readonly #format: Pick<Format, 'gatherMs' | 'render'>
  readonly #beforeWrite: () => void
  #rows: Row[] = []
  #gatheredChars = 0
  #timer: NodeJS.Timeout | undefined
  #lastWrite = Promise.resolve(true)

  constructor(stream: Writable, format: Pick<Format, 'gatherMs' | 'render'>, beforeWrite: () => void) {
    this.#stream = stream
    this.#format = format
    this.#beforeWrite = beforeWrite
  }

  /** Gives a promise when the caller must wait before adding more. */
  add(row: Row): Promise<unknown> | undefined {
    this.#rows.push(row)
    for (const cell of row) this.#gatheredChars += cell.length
    if (this.#gatheredChars >= maxGatheredChars) void this.flush()
    else this.#timer ??= setTimeout(() => void this.flush(), this.#format.gatherMs)
    return this.#stream.writableNeedDrain ? this.#lastWrite : undefined
  }

  /** Resolves to whether the system has taken every row added so far. */
  flush(): Promise<boolean> {
    clearTimeout(this.#timer)
    this.#timer = undefined
    if (this.#rows.length === 0) return this.#lastWrite
    const text = this.#format.render(this.#rows)
    this.#rows = []
    this.#gatheredChars = 0
    this.#beforeWrite()
    const written = new Promise<boolean>(resolve => this.#stream.write(text, error => resolve(!error)))
    // stdout accepts writes again after a failed one, which must not hide the gap.
    return (this.#lastWrite = this.#lastWrite.then(whole => whole && written))
  }
}
