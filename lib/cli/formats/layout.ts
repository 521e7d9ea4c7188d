/** What one column has had to show so far. */
export interface Need {
  width: number
  /** Text with spaces is wrapped where it does not fit, and a name is cut. */
  wraps: boolean
  /** The width that it gives way to, before any other column is narrowed. 0 leaves it out. */
  yieldsTo?: number
}

export const gapChars = 2
// Columns widen in steps, so that the heading is seldom repeated.
const widthStep = 4
const wrappedWidth = 32
// CrashLoopBackOff is still whole.
const narrowestWidth = 16

/** The width of each column in a line of `room` characters. 0 leaves a column out. */
export function layOut(needs: readonly Need[], room: number): number[] {
  const stepped = needs.map(({ width, yieldsTo }) =>
    yieldsTo === undefined ? Math.ceil(width / widthStep) * widthStep : width,
  )
  if (lengthOf(stepped) <= room) return stepped

  const widths = needs.map(({ width, wraps }) => (wraps ? Math.min(width, wrappedWidth) : width))
  for (const [column, { yieldsTo }] of needs.entries()) {
    if (yieldsTo !== undefined && lengthOf(widths) > room) widths[column] = yieldsTo
  }
  const firstOwn = needs.findIndex(({ yieldsTo }) => yieldsTo === undefined)
  const narrowest = (): number[] => widths.map(width => Math.min(width, narrowestWidth))
  for (let last = widths.length - 1; last > firstOwn && lengthOf(narrowest()) > room; last--) widths[last] = 0
  for (let excess = lengthOf(widths) - room; excess > 0 && Math.max(...widths) > 1; excess--) {
    widths[widths.indexOf(Math.max(...widths))]!--
  }
  for (const [column, { width, wraps }] of needs.entries()) {
    if (wraps && widths[column]) widths[column] = Math.min(width, widths[column] + Math.max(room - lengthOf(widths), 0))
  }
  return widths
}

function lengthOf(widths: number[]): number {
  return widths.reduce((length, width) => (width > 0 ? length + width + gapChars : length), -gapChars)
}
