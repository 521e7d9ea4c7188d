import type { Writable } from 'node:stream'
import { type Colour, harmless, type Screen, timeOfDay } from './text.js'

const eraseLine = '\r\x1b[K'
// A line that wrapped could not be erased, so the terminal is told to cut it.
const [wrapOff, wrapOn] = ['\x1b[?7l', '\x1b[?7h']
const maxUnreadBytes = 1024 * 1024

/** Lines on stderr, and below them one line of progress that is drawn again and again. */
export class Notices {
  /** Lets the events before a line appear before it. */
  beforeLine: () => void = () => {}
  readonly #stream: Writable
  readonly #screen: Screen
  #showsProgress = false

  constructor(stream: Writable, screen: Screen) {
    this.#stream = stream
    this.#screen = screen
  }

  say(colour: Colour, text: string): void {
    this.beforeLine()
    this.clearProgress()
    // Events must keep flowing when nobody reads stderr.
    if (this.#stream.writableLength > maxUnreadBytes) return
    this.#stream.write(`${this.#screen.paint(colour, `${timeOfDay()}  ${harmless(text)}`)}\n`)
  }

  showProgress(text: string, colour?: Colour): void {
    if (!this.#screen.redraws || this.#stream.writableLength > maxUnreadBytes) return
    const line = harmless(text)
    this.#stream.write(eraseLine + wrapOff + (colour ? this.#screen.paint(colour, line) : line) + wrapOn)
    this.#showsProgress = true
  }

  clearProgress(): void {
    if (this.#showsProgress) this.#stream.write(eraseLine)
    this.#showsProgress = false
  }
}
