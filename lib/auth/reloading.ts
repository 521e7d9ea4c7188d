import type { Clock } from '../api/clock.js'
import { messageOf, VigilError } from '../api/errors.js'
import { decodeCredential, readCredentialFile, showPath, whyUnreadable } from '../config/text.js'

export const rereadMs = 5000

/** A file, inline data, or both, in which case the data serves until the file can be read. */
export interface Part {
  file?: string
  data?: string | Uint8Array
}

export interface Material<T> {
  what: string
  code: 'VIGIL_CONFIG' | 'VIGIL_CREDENTIALS'
  parts: Part[]
  /** Gets the text of each part, and throws the reason if they are unusable. */
  parse(texts: string[], replacing: boolean): T
}

/** A value made from files that may be replaced at any time. Once it has been good, a bad read keeps the old value. */
export class Reloading<T> {
  readonly #material: Material<T>
  readonly #clock: Clock
  #texts: string[] = []
  #value: T | undefined
  #dueAt = -Infinity

  constructor(material: Material<T>, clock: Clock) {
    this.#material = material
    this.#clock = clock
  }

  get(): T {
    const now = this.#clock.now()
    if (now < this.#dueAt) return this.#value!
    const { what, code, parts, parse } = this.#material
    try {
      // Whole contents are compared: a symlink swap or a copy can keep the size and the time.
      const texts = parts.map(part => this.#read(part))
      if (texts.some((text, index) => text !== this.#texts[index])) {
        this.#value = parse(texts, this.#value !== undefined)
        this.#texts = texts
      }
    } catch (thrown) {
      if (this.#value === undefined) {
        const files = parts.flatMap(({ file }) => (file ? showPath(file) : [])).join(' and ')
        const message = `The ${what}${files && ` in ${files}`} cannot be used: ${messageOf(thrown)}. Correct or replace it.`
        throw new VigilError(code, message, { phase: 'setup' })
      }
    }
    this.#dueAt = now + rereadMs
    return this.#value!
  }

  expire(): void {
    this.#dueAt = -Infinity
  }

  #read({ file, data }: Part): string {
    const inline = typeof data === 'object' ? decodeCredential(data) : data
    if (!file) return inline!
    const fallback = this.#texts.length === 0 ? inline : undefined
    try {
      return readCredentialFile(file).trim() || (fallback ?? '')
    } catch (thrown) {
      if (fallback) return fallback
      throw new Error(whyUnreadable(thrown), { cause: thrown })
    }
  }
}
