/** A line as the kubelet stamped it. Times are in UTC with nine decimals, so they compare as text. */
export interface Line {
  readonly time: string
  readonly text: string
  readonly truncated?: true
}

const stamp = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d{1,9}))?(?:Z|[+-]\d\d:\d\d) /
const newline = 0x0a
const longestStamp = '2006-01-02T15:04:05.000000000+07:00 '.length
const utcLength = '2006-01-02T15:04:05.000000000Z'.length

export function timeAt(epochMs: number): string {
  return `${new Date(epochMs).toISOString().slice(0, -1)}000000Z`
}

/** Undefined for text with no timestamp, which is the kubelet's own or the rest of a line that was not asked for. */
export function parseLine(raw: string, maxLength: number): Line | undefined {
  const [prefix, fraction = ''] = stamp.exec(raw) ?? []
  if (!prefix) return undefined
  let time = prefix.slice(0, -1)
  if (time.length !== utcLength || !time.endsWith('Z')) {
    const epochMs = Date.parse(time)
    if (Number.isNaN(epochMs)) return undefined
    time = `${timeAt(epochMs).slice(0, 20)}${fraction.padEnd(9, '0')}Z`
  }
  const text = raw.slice(prefix.length)
  return text.length > maxLength ? { time, text: text.slice(0, maxLength), truncated: true } : { time, text }
}

/** Cuts a log body into lines. Text with no newline yet is withheld, since the stream may have been cut in it. */
export class LineSplitter {
  bytes = 0
  readonly #decoder = new TextDecoder()
  readonly #maxLength: number
  #rest = ''
  #lastUnstamped = ''

  constructor(maxLength: number) {
    this.#maxLength = maxLength
  }

  push(chunk: Uint8Array): Line[] {
    this.bytes += chunk.length
    const room = this.#maxLength + longestStamp + 1 - this.#rest.length
    if (room === 0 && !chunk.includes(newline)) return []
    const pieces = this.#decoder.decode(chunk, { stream: true }).split('\n')
    pieces[0] = this.#rest + pieces[0]!.slice(0, room)
    this.#rest = pieces.pop()!.slice(0, this.#maxLength + longestStamp + 1)
    const lines: Line[] = []
    for (const piece of pieces) {
      const line = parseLine(piece, this.#maxLength)
      if (line) lines.push(line)
      this.#lastUnstamped = line ? '' : piece
    }
    return lines
  }

  /** What followed the last whole line: the start of another, or else what the kubelet said in place of one. */
  end(): { tail?: Line; unstamped?: string } {
    const tail = parseLine(this.#rest + this.#decoder.decode(), this.#maxLength)
    return tail ? { tail } : { unstamped: this.#rest || this.#lastUnstamped || undefined }
  }
}
