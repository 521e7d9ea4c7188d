import type { AnyObject, WatchEvent } from '../index.js'
import { describeChanges } from './changes.js'
import type { Format, Row } from './formats.js'
import type { Target } from './targets.js'
import { type Colour, harmless, type Screen, shorten, timeOfDay } from './text.js'

const colours: Record<string, Colour> = { ADDED: 'green', MODIFIED: 'yellow', DELETED: 'red' }
const gap = '  '
// Columns widen in steps, so that the heading is seldom repeated.
const widthStep = 8
const minChangesWidth = 40

/** Aligned columns for rows that never stop coming: a column that must widen brings a new heading. */
export class Table implements Format {
  readonly gatherMs = 50
  readonly #screen: Screen
  readonly #showsKind: boolean
  readonly #showsNamespace: boolean
  /** As text, which takes a fraction of the memory of parsed objects. */
  readonly #lastSeen = new Map<string, string>()
  #widths: number[] = []

  constructor(screen: Screen, targets: Pick<Target, 'prefix' | 'namespaced'>[]) {
    this.#screen = screen
    this.#showsKind = new Set(targets.map(({ prefix }) => prefix)).size > 1
    this.#showsNamespace = targets.some(({ namespaced }) => namespaced)
  }

  row(event: WatchEvent, { prefix }: Pick<Target, 'prefix'>): Row | undefined {
    if (event.type === 'SYNCED') return undefined
    const { name, namespace = '' } = event.object.metadata
    const key = `${prefix}/${namespace}/${name}`
    const before = this.#lastSeen.get(key)
    let changes = ''
    if (event.type === 'DELETED') {
      this.#lastSeen.delete(key)
      if (event.inferred) changes = '(found missing)'
    } else {
      this.#lastSeen.set(key, JSON.stringify(event.object))
      if (before) changes = describeChanges(JSON.parse(before) as AnyObject, event.object)
      else if (event.type === 'MODIFIED') changes = '(earlier state unknown)'
    }
    return this.#cells(timeOfDay(), event.type, namespace, this.#showsKind ? `${prefix}/${name}` : name, changes)
  }

  render(rows: Row[]): string {
    const heading = this.#cells('TIME', 'EVENT', 'NAMESPACE', 'NAME', 'CHANGES')
    const widths = heading.slice(0, -1).map((title, column) => {
      const longest = rows.reduce((most, row) => Math.max(most, row[column]!.length), title.length)
      return Math.max(this.#widths[column] ?? 0, Math.ceil(longest / widthStep) * widthStep)
    })
    const hasWidened = widths.some((width, column) => width !== this.#widths[column])
    this.#widths = widths
    const lines = rows.map(row => this.#line(row))
    if (hasWidened) lines.unshift(this.#screen.paint('bold', this.#line(heading)))
    return `${lines.join('\n')}\n`
  }

  #cells(time: string, event: string, namespace: string, name: string, changes: string): Row {
    return [time, event, ...(this.#showsNamespace ? [namespace] : []), name, changes].map(cell =>
      harmless(String(cell)),
    )
  }

  #line(row: Row): string {
    const cells = this.#widths.map((width, column) => row[column]!.padEnd(width) + gap)
    const room = this.#screen.columns - cells.join('').length
    const colour = colours[row[1]!]
    if (colour) cells[1] = this.#screen.paint(colour, cells[1]!)
    return (cells.join('') + shorten(row.at(-1)!, Math.max(room, minChangesWidth))).trimEnd()
  }
}
