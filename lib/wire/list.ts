import { VigilError } from '../api/errors.js'
import type { Limits } from '../api/limits.js'
import { isRecord } from '../api/objects.js'
import { HeldBytes, joinBriefly, textOf, viewOf } from './bytes.js'
import { ListItem } from './list-item.js'
import type { DecodeOptions } from './options.js'
import { badResponse, checkLimits, parseJson, safeBytesOf } from './refusals.js'
import {
  closeBrace,
  closeBracket,
  colon,
  comma,
  isEnclosed,
  isSpace,
  openBrace,
  openBracket,
  quote,
  scalarEnd,
  Scanner,
} from './scan.js'

export type { ListItem }

export interface ListHead {
  apiVersion?: string
  kind?: string
  metadata?: { resourceVersion?: string; continue?: string; remainingItemCount?: number }
}

/** What comes next in the list's own object and in its `items`. */
type Expected =
  'list' | 'firstKey' | 'key' | 'colon' | 'value' | 'afterValue' | 'firstItem' | 'item' | 'afterItem' | 'nothing'

/** Turns the body of one list response into items as it arrives. It is of no further use once it has thrown. */
export class ListDecoder {
  /** Each member appears once it has arrived, which for custom resources is after the items. */
  readonly head: ListHead = {}
  /** Another name that the list may have for `items`. */
  declare protected readonly itemsAlias?: string
  readonly #limits: Readonly<Limits>
  readonly #options: DecodeOptions
  readonly #scanner: Scanner
  readonly #held = new HeldBytes()
  #expected: Expected = 'list'
  #inScalar = false
  #key = ''
  #hasItems = false

  constructor(limits: Readonly<Limits>, options: DecodeOptions = {}) {
    this.#limits = limits
    this.#options = options
    this.#scanner = new Scanner(limits.maxDepth)
  }

  /** The items that this chunk completes. */
  push(chunk: Uint8Array): ListItem[] {
    const items: ListItem[] = []
    let at = 0
    while (at < chunk.length) {
      if (this.#held.size > 0 || this.#startsValue(chunk[at]!)) at = this.#readValue(chunk, at, items)
      else at++
    }
    return items
  }

  /** Throws unless a whole list has arrived. A reset can look like a clean end, so only the JSON can tell. */
  end(): void {
    if (this.#expected !== 'nothing') {
      throw new VigilError('VIGIL_CONNECTION_LOST', 'The list was cut off before its end. List again.')
    }
    if (!this.#hasItems || this.head.kind === 'Status') throw notAList()
  }

  /** Steps over space and punctuation, and answers true at the first byte of a key, a member's value or an item. */
  #startsValue(byte: number): boolean {
    if (isSpace(byte)) return false
    switch (this.#expected) {
      case 'list':
        if (byte !== openBrace) throw notAList()
        return this.#expect('firstKey')
      case 'firstKey':
      case 'key':
        if (byte === closeBrace && this.#expected === 'firstKey') return this.#expect('nothing')
        if (byte === quote) return this.#begin('key', byte)
        break
      case 'colon':
        if (byte === colon) return this.#expect('value')
        break
      case 'value':
        if (this.#key !== 'items') return this.#begin('value', byte)
        if (this.#hasItems) throw notAList()
        this.#hasItems = true
        return byte === openBracket ? this.#expect('firstItem') : this.#begin('value', byte)
      case 'afterValue':
        if (byte === comma) return this.#expect('key')
        if (byte === closeBrace) return this.#expect('nothing')
        break
      case 'firstItem':
      case 'item':
        if (byte === closeBracket && this.#expected === 'firstItem') return this.#expect('afterValue')
        if (byte === openBrace) return this.#begin('item', byte)
        throw badResponse('A list item is not a JSON object')
      case 'afterItem':
        if (byte === comma) return this.#expect('item')
        if (byte === closeBracket) return this.#expect('afterValue')
    }
    throw badResponse('The list is not JSON')
  }

  #expect(next: Expected): false {
    this.#expected = next
    return false
  }

  #begin(value: 'key' | 'value' | 'item', firstByte: number): true {
    this.#expected = value
    this.#inScalar = !isEnclosed(firstByte)
    return true
  }

  /** Reads to the end of the value or of the chunk, and returns that offset. */
  #readValue(chunk: Uint8Array, start: number, items: ListItem[]): number {
    const held = this.#held
    const isItem = this.#expected === 'item'
    const projectedEnd = isItem && this.#project(chunk, start, items)
    if (projectedEnd) return projectedEnd
    const scanned = this.#inScalar
      ? scalarEnd(chunk, start, chunk.length)
      : this.#scanner.scan(viewOf(chunk, 0, chunk.length), start, chunk.length)
    const end = scanned < 0 ? chunk.length : scanned
    const size = held.size + end - start
    checkLimits(isItem ? 'A list item' : 'A list member', size, scanned, this.#limits)
    held.add(chunk, start, end)
    if (scanned < 0) return end
    if (isItem) {
      items.push(new ListItem(held.take(), size, this.#options))
      this.#expected = 'afterItem'
      return end
    }
    const value = parseJson('The list', textOf(joinBriefly(held.take()), 0, size))
    if (this.#expected === 'key') {
      this.#key = value === this.itemsAlias ? 'items' : (value as string)
      this.#expected = 'colon'
    } else {
      if (value !== null) this.keepMember(this.#key, value)
      this.#expected = 'afterValue'
    }
    return end
  }

  /** A parser reads every byte anyway, so it finds the end of a short item itself. Undefined if that needs a scan. */
  #project(chunk: Uint8Array, start: number, items: ListItem[]): number | undefined {
    const { parser } = this.#options
    const held = this.#held
    const last = Math.min(chunk.length, start + safeBytesOf(this.#limits) - held.size)
    // Each try starts again from the item's first byte, so there are only two.
    if (!parser || last <= start || held.pieces.length > 1) return undefined
    const projection = parser.project([...held.pieces, viewOf(chunk, start, last)], false)
    if (!projection) return undefined
    const end = start + projection.byteLength - held.size
    held.add(chunk, start, end)
    items.push(new ListItem(held.take(), projection.byteLength, this.#options, projection.text))
    this.#scanner.reset()
    this.#expected = 'afterItem'
    return end
  }

  protected keepMember(key: string, value: unknown): void {
    if (key === 'items') throw notAList()
    if (key === 'apiVersion' || key === 'kind') this.head[key] = textMember(key, value)
    if (key !== 'metadata') return
    // A custom resource may have a field called `items`, but only an object has a name.
    if (!isRecord(value) || value.name) throw notAList()
    const metadata: ListHead['metadata'] = {}
    for (const name of ['resourceVersion', 'continue'] as const) {
      if (value[name] != null) metadata[name] = textMember(name, value[name])
    }
    if (typeof value.remainingItemCount === 'number') metadata.remainingItemCount = value.remainingItemCount
    this.head.metadata = metadata
  }
}

function textMember(name: string, value: unknown): string {
  if (typeof value !== 'string') throw badResponse(`The list's ${name} is not a string`)
  return value
}

function notAList(): VigilError {
  return badResponse('The answer is not a list of objects')
}
