import type { AnyObject, WatchEvent } from '../../index.js'
import { stringify } from '../json.js'
import type { Target } from '../targets.js'
import { eventColours, harmless, type Screen, timeOfDay } from '../output/text.js'
import { shortenMiddle, widthOf } from '../output/width.js'
import { type Change, describeChanges, findChanges, fitChange } from './changes.js'
import type { Format, Row } from './format.js'

interface ChangesRow extends Row {
  changes?: Change[]
}

const gap = '  '
// Columns widen in steps, so that the heading is seldom repeated.
const widthStep = 8
const minChangesWidth = 40
const narrowIndent = 10

/** The fields that each event changed. A column that must widen brings a new heading. */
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

  row(event: WatchEvent, { prefix }: Pick<Target, 'prefix'>): ChangesRow | undefined {
    if (event.type === 'SYNCED') return undefined
    const { name, namespace = '' } = event.object.metadata
    const key = `${prefix}/${namespace}/${name}`
    const before = this.#lastSeen.get(key)
    let changes: Change[] = []
    if (event.type === 'DELETED') {
      this.#lastSeen.delete(key)
      if (event.inferred) changes = [{ path: '(found missing)' }]
    } else {
      this.#lastSeen.set(key, stringify(event.object))
      if (before) changes = findChanges(JSON.parse(before) as AnyObject, event.object)
      else if (event.type === 'MODIFIED') changes = [{ path: '(earlier state unknown)' }]
    }
    const shownName = this.#showsKind ? `${prefix}/${name}` : name
    const cells = this.#cells(timeOfDay(), event.type, namespace, shownName, describeChanges(changes))
    return Object.assign(cells, { changes })
  }

  render(rows: ChangesRow[]): string {
    const heading = this.#cells('TIME', 'EVENT', 'NAMESPACE', 'NAME', 'CHANGES')
    const widths = heading.slice(0, -1).map((title, column) => {
      const longest = rows.reduce((most, row) => Math.max(most, widthOf(row[column]!)), title.length)
      return Math.max(this.#widths[column] ?? 0, Math.ceil(longest / widthStep) * widthStep)
    })
    const forName = this.#screen.columns - widths.slice(0, -1).reduce((sum, width) => sum + width + gap.length, 0)
    widths.push(Math.min(widths.pop()!, Math.max(forName, widthStep)))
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

  #line(row: ChangesRow): string {
    const cells = this.#widths.map((width, column) => {
      const cell = shortenMiddle(row[column]!, width)
      return cell + ' '.repeat(width - widthOf(cell)) + gap
    })
    const used = widthOf(cells.join(''))
    const colour = eventColours[row[1]!]
    if (colour) cells[1] = this.#screen.paint(colour, cells[1]!)
    return `${cells.join('')}${this.#lastCell(row, used)}`.replace(/ +\n/, '\n').trimEnd()
  }

  /** On a terminal, changes that do not fit beside the name get a line each. */
  #lastCell(row: ChangesRow, used: number): string {
    const { columns } = this.#screen
    const room = columns - used
    if (columns === Infinity) return row.at(-1)!
    if (!row.changes) return row.at(-1)!.length <= room ? row.at(-1)! : ''
    const indent = room < minChangesWidth ? narrowIndent : used
    const texts = row.changes.map(change => fitChange(change, columns - indent))
    if (widthOf(texts.join(', ')) <= room) return texts.join(', ')
    return (indent === used ? texts : ['', ...texts]).join(`\n${' '.repeat(indent)}`)
  }
}
