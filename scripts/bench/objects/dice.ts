import { createHash } from 'node:crypto'

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex')

/** Choices that depend on the seed alone, so that every run measures the same objects. */
export class Dice {
  readonly #seed: string
  #throws = 0

  constructor(seed: string) {
    this.#seed = seed
  }

  hex(length: number): string {
    return digest(`${this.#seed} ${this.#throws++}`).slice(0, length)
  }

  below(bound: number): number {
    return parseInt(this.hex(8), 16) % bound
  }

  chance(percent: number): boolean {
    return this.below(100) < percent
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!
  }

  uid(): string {
    return this.hex(32).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }

  /** From `least` to `most` values. */
  several<T>(least: number, most: number, make: (index: number) => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, (_, index) => make(index))
  }
}

export const words = (
  'audit basket billing broker cache catalog checkout cluster export feed gateway index invoice ledger login mail ' +
  'media metrics order payment pricing profile queue rating report review route search session stock sync tax upload'
).split(' ')
