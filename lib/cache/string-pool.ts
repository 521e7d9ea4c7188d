// V8 already shares the shortest strings that it parses, and long ones seldom repeat.
const shortestChars = 11
const longestChars = 256
const maxStrings = 4096
const stringsPerObject = 64
const maxDepth = 16

/** Lets cached objects share one copy of each string that they repeat, such as an image or an owner's uid. */
export class StringPool {
  readonly #strings = new Map<string, string>()
  readonly #countObjects: () => number

  /** A small cache gets a small pool, which would otherwise fill with the strings of objects long gone. */
  constructor(countObjects = (): number => Infinity) {
    this.#countObjects = countObjects
  }

  /** Swaps strings in a freshly parsed value for equal ones, which no program can tell apart. */
  share(value: object, depth = 0): void {
    if (depth > maxDepth) return
    if (Array.isArray(value)) {
      for (const element of value) if (typeof element === 'object' && element) this.share(element, depth + 1)
      return
    }
    const members = value as Record<string, unknown>
    for (const key in members) {
      if (!Object.prototype.hasOwnProperty.call(members, key)) continue
      const member = members[key]
      if (typeof member === 'string') {
        if (member.length >= shortestChars && member.length <= longestChars) members[key] = this.#copyOf(member)
      } else if (typeof member === 'object' && member && key !== 'fieldsV1') {
        // fieldsV1 is half of a pod, and holds only keys.
        this.share(member, depth + 1)
      }
    }
  }

  #copyOf(text: string): string {
    const known = this.#strings.get(text)
    if (known) return known
    // Whatever does repeat is soon back.
    if (this.#strings.size >= Math.min(maxStrings, stringsPerObject * (this.#countObjects() + 1))) this.#strings.clear()
    this.#strings.set(text, text)
    return text
  }
}
