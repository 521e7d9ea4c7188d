import { toText } from '../json.js'
import { harmless, type Screen } from '../output/text.js'
import type { Column } from './column-paths.js'
import type { Format } from './format.js'
import { Grid } from './grid.js'

/** Just the columns asked for, and never cut, since a script may read them. */
export function customColumns(screen: Screen, columns: Column[]): Format {
  const titles = columns.map(({ title }) => title)
  const grid = new Grid(screen, titles)
  const cellOf = (values: unknown[]): string => (values.length > 0 ? harmless(values.map(toText).join()) : '<none>')
  return {
    gatherMs: 50,
    row: event => (event.type === 'SYNCED' ? undefined : columns.map(({ path }) => cellOf(path(event.object)))),
    render: rows => grid.render(rows, { repeatsHeading: screen.columns !== Infinity }),
  }
}
