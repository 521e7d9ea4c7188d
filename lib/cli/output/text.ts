// Controls, the marks that reverse or break a line, and halves of surrogate pairs.
const unsafe = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}\p{Cs}]/gu

/** Writes what could steer a terminal as `\uXXXX`. Inside JSON, the value stays the same. */
export function harmless(text: string): string {
  return text.replace(unsafe, escapeCharacter)
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
}

const colourCodes = {
  bold: 1,
  dim: 2,
  red: 31,
  green: 32,
  yellow: 33,
  blue: 34,
  magenta: 35,
  cyan: 36,
  highlight: '1;7',
}

export type Colour = keyof typeof colourCodes

export const eventColours: Record<string, Colour> = { ADDED: 'green', MODIFIED: 'yellow', DELETED: 'red' }

/** What a stream can show. */
export class Screen {
  readonly #stream: { isTTY?: boolean; columns?: number }
  readonly #coloured: boolean
  readonly isTerminal: boolean
  /** Whether a line can be erased and drawn again. */
  readonly redraws: boolean

  constructor(stream: { isTTY?: boolean; columns?: number }, env: NodeJS.ProcessEnv) {
    this.#stream = stream
    this.isTerminal = stream.isTTY === true
    this.redraws = this.isTerminal && env.TERM !== 'dumb'
    this.#coloured = this.redraws && !env.NO_COLOR
  }

  get columns(): number {
    return (this.#stream.isTTY && this.#stream.columns) || Infinity
  }

  paint(colour: Colour, text: string): string {
    return this.#coloured ? `\x1b[${colourCodes[colour]}m${text}\x1b[0m` : text
  }
}

export function timeOfDay(at = Date.now()): string {
  return new Date(at).toTimeString().slice(0, 8)
}

export function countOf(objects: number): string {
  return `${objects} ${objects === 1 ? 'object' : 'objects'}`
}
