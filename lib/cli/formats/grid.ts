import type { Colour, Screen } from '../output/text.js'
import { shortenMiddle, widthOf, wrap } from '../output/width.js'
import type { Row } from './format.js'
import { gapChars, layOut, type Need } from './layout.js'

export interface GridRow extends Row {
  colours?: (Colour | undefined)[]
  /** What stands for a cell once its column has given way. */
  brief?: (string | undefined)[]
}

interface Rendering {
  room?: number
  /** Whether a change of widths brings a new heading. */
  repeatsHeading?: boolean
  /** Other rows have come between. */
  needsHeading?: boolean
}

const maxLinesInCell = 8
// What kubectl's columns reach as a pod goes through its life: CreateContainerError, 12 (4m5s ago), 4m5s.
const grownWidths = new Map([
  ['STATUS', 21],
  ['RESTARTS', 14],
  ['AGE', 5],
])

/** Aligned columns for rows that never stop coming. */
export class Grid {
  readonly #screen: Screen
  readonly #titles: string[]
  readonly #needs: Need[]
  #widths: number[] = []
  #room = Infinity

  /** The first columns give way to the widths in `yields`, in that order, when room is short. */
  constructor(screen: Screen, titles: string[], yields: number[] = []) {
    this.#screen = screen
    this.#titles = titles
    this.#needs = titles.map((title, column) => ({
      width: Math.max(widthOf(title), 1),
      wraps: false,
      yieldsTo: yields[column],
      growsTo: grownWidths.get(title),
    }))
  }

  render(rows: GridRow[], { room = Infinity, repeatsHeading = true, needsHeading = false }: Rendering): string {
    const before = this.#widths
    const fitted = this.#needs.map(({ width }, column) => width <= (before[column] ?? 0))
    for (const row of rows) this.#measure(row)
    if (room !== this.#room || before.length === 0) {
      this.#widths = layOut(this.#needs, (this.#room = room))
    } else if (this.#needs.some(({ width }, column) => fitted[column] && width > before[column]!)) {
      this.#widths = layOut(this.#needs, room, before)
    }
    const hasChanged = String(this.#widths) !== String(before)
    const lines = rows.flatMap(row => this.#lines(row))
    if (before.length === 0 || needsHeading || (hasChanged && repeatsHeading)) lines.unshift(...this.#heading())
    return `${lines.join('\n')}\n`
  }

  #measure(row: Row): void {
    for (const [column, need] of this.#needs.entries()) {
      const cell = row[column] ?? ''
      need.width = Math.max(need.width, widthOf(cell))
      need.wraps ||= cell.includes(' ')
    }
  }

  #heading(): string[] {
    const lines = this.#lines(Object.assign([...this.#titles], { brief: this.#titles.map(() => '') }))
    const hidden = this.#titles.filter((_, column) => !this.#widths[column] && this.#needs[column]!.yieldsTo !== 0)
    const note = hidden.length > 0 ? wrap(`(no room for ${hidden.join(', ')})`, this.#room, maxLinesInCell) : []
    return [
      ...note.map(line => this.#screen.paint('dim', line)),
      ...lines.map(line => this.#screen.paint('bold', line)),
    ]
  }

  #lines(row: GridRow): string[] {
    const cells = this.#widths.flatMap((width, column) =>
      width > 0 ? { width, colour: row.colours?.[column], lines: this.#fit(row, column, width) } : [],
    )
    return Array.from({ length: Math.max(...cells.map(({ lines }) => lines.length)) }, (_, index) => {
      const pieces = cells.map(({ width, colour, lines }) => {
        const text = lines[index] ?? ''
        const padding = ' '.repeat(Math.max(width - widthOf(text), 0) + gapChars)
        return (colour && text ? this.#screen.paint(colour, text) : text) + padding
      })
      return pieces.join('').trimEnd()
    })
  }

  #fit(row: GridRow, column: number, width: number): string[] {
    const cell = row[column] ?? ''
    if (widthOf(cell) <= width) return [cell]
    if (width === this.#needs[column]!.yieldsTo) return [row.brief?.[column] ?? '']
    return cell.includes(' ') ? wrap(cell, width, maxLinesInCell) : [shortenMiddle(cell, width)]
  }
}
