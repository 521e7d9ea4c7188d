import type { AnyObject, ObjectStub } from '../api/objects.js'
import { joinBriefly, textOf } from './bytes.js'
import { dropManagedFields } from './managed-fields.js'
import { Members } from './members.js'
import type { DecodeOptions } from './options.js'
import { parseBy } from './refusals.js'
import { backslash, closeBrace, quote } from './scan.js'

export type Identity = ObjectStub['metadata']

const what = 'A list item'
const metadataPath = ['metadata']
const identityKeys = ['name', 'namespace', 'uid', 'resourceVersion'] as const

/** One object of a list, still in the chunks that brought it. */
export class ListItem {
  readonly byteLength: number
  readonly #pieces: readonly Uint8Array[]
  readonly #options: DecodeOptions
  readonly #projected: string | undefined

  constructor(pieces: readonly Uint8Array[], byteLength: number, options: DecodeOptions, projected?: string) {
    this.byteLength = byteLength
    this.#pieces = pieces
    this.#options = options
    this.#projected = projected
  }

  parse(): AnyObject {
    const object = this.#build() as AnyObject
    if (this.#options.omitManagedFields) dropManagedFields(object)
    return object
  }

  /**
   * Who this is, read from the bytes, or undefined when only `parse` can tell.
   * It reads no further than it must, so it does not see damage or a repeated key after that point.
   */
  identity(): Identity | undefined {
    const bytes = joinBriefly(this.#pieces)
    const members = new Members(bytes, 0, bytes.length)
    if (!members.find(metadataPath)) return undefined
    members.enter()
    const found: Partial<Identity> = {}
    let missing: number = identityKeys.length
    let lastEnd = 0
    while (missing > 0 && members.next()) {
      lastEnd = members.valueEnd
      const key = identityKeys.find(name => members.keyIs(name))
      if (key === undefined) {
        if (hasEscape(bytes, members.keyStart, members.valueStart)) return undefined
        continue
      }
      const start = members.valueStart
      if (key in found || bytes[start] !== quote || lastEnd - start < 3 || hasEscape(bytes, start, lastEnd)) {
        return undefined
      }
      found[key] = textOf(bytes, start + 1, lastEnd - 1)
      missing--
    }
    // Only the end of the metadata shows that an object has no namespace.
    const clusterScoped = missing === 1 && found.namespace === undefined && bytes[lastEnd] === closeBrace
    return missing === 0 || clusterScoped ? (found as Identity) : undefined
  }

  #build(): unknown {
    const { parser, decode } = this.#options
    if (this.#projected) return parser!.build(this.#projected, this.#pieces, false, decode)
    return parseBy(this.#options, what, this.#pieces, false)
  }
}

function hasEscape(bytes: Uint8Array, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if (bytes[at] === backslash) return true
  return false
}
