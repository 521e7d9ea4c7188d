/** What one column has had to show so far. */
export interface Need {
  width: number
  /** Text with spaces is wrapped where it does not fit, and a name is cut. */
  wraps: boolean
  /** The width that it gives way to, before any other column is narrowed. 0 leaves it out. */
  yieldsTo?: number
  /** The width that it is likely to need later. */
  growsTo?: number
}

export const gapChars = 2
// Columns widen in steps, so that the heading is seldom repeated.
const widthStep = 4
const wrappedWidth = 32
// CrashLoopBackOff is still whole.
const narrowestWidth = 16

/**
 * The width of each column in a line of `room` characters. 0 leaves a column out. `before` is the layout that a cell
 * has outgrown. Each new layout costs a heading, so it leaves room to grow, and keeps the columns that were shown.
 */
export function layOut(needs: readonly Need[], room: number, before?: readonly number[]): number[] {
  const stepped = needs.map(({ width, yieldsTo }) =>
    yieldsTo === undefined ? Math.ceil(width / widthStep) * widthStep : width,
  )
  if (room === Infinity) return stepped

  const grown = needs.map(({ width, growsTo = 0 }) => Math.max(width, growsTo))
  const widths = needs.map(({ width, wraps, growsTo = 0 }) =>
    Math.max(wraps ? Math.min(width, wrappedWidth) : width, before ? growsTo : 0),
  )
  const narrowest = (): number[] => widths.map(width => Math.min(width, narrowestWidth))
  for (const [column, { yieldsTo }] of needs.entries()) {
    if (yieldsTo === undefined) continue
    if (before?.[column] === yieldsTo || lengthOf(before ? narrowest() : widths) > room) widths[column] = yieldsTo
  }
  const firstOwn = needs.findIndex(({ yieldsTo }) => yieldsTo === undefined)
  for (let last = widths.length - 1; last > firstOwn && lengthOf(narrowest()) > room; last--) widths[last] = 0
  for (let excess = lengthOf(widths) - room; excess > 0 && Math.max(...widths) > 1; excess--) {
    widths[widths.indexOf(Math.max(...widths))]!--
  }
  for (const wishes of [needs.map(({ width }) => width), grown, stepped]) {
    for (const [column, wish] of wishes.entries()) {
      const spare = Math.max(room - lengthOf(widths), 0)
      if (column >= firstOwn && widths[column]) widths[column] += Math.min(Math.max(wish - widths[column], 0), spare)
    }
  }
  return widths
}

function lengthOf(widths: number[]): number {
  return widths.reduce((length, width) => (width > 0 ? length + width + gapChars : length), -gapChars)
}
