/** Seeded chance. Each `stream` of one seed is independent, so a change in the client leaves the plan as it was. */
export class Random {
  #state

  constructor(seed, stream) {
    this.#state = mix(mix(seed) + stream)
  }

  next() {
    this.#state = (this.#state + 0x9e3779b9) | 0
    return mix(this.#state) / 2 ** 32
  }

  chance(probability) {
    return this.next() < probability
  }

  /** A whole number, both ends included. */
  between(least, most) {
    return least + Math.floor(this.next() * (most - least + 1))
  }

  /** A whole number that is as likely to lie from 1 to 10 as from 100 to 1,000. */
  spread(least, most) {
    return Math.round(least * (most / least) ** this.next())
  }

  pick(choices) {
    return choices[Math.floor(this.next() * choices.length)]
  }

  /** From `least` to `most` values of `make`. */
  several(least, most, make) {
    return Array.from({ length: this.between(least, most) }, make)
  }
}

/** Scrambles 32 bits. No two inputs give the same output. */
export function mix(value) {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35)
  return (value ^ (value >>> 16)) >>> 0
}
