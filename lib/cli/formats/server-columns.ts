import type { TableColumn, TableRow, WatchEvent } from '../../index.js'
import { toText } from '../json.js'
import type { Target } from '../targets.js'
import { eventColours, harmless, type Screen, timeOfDay } from '../output/text.js'
import { ageOf } from './age.js'
import type { Format } from './format.js'
import { Grid, type GridRow } from './grid.js'

interface Cells {
  grid: Grid
  texts: string[]
}

interface ColumnsRow extends GridRow {
  grid: Grid
}

const signs = { ADDED: '+', MODIFIED: '~', DELETED: '-' }
const nameOnly: TableColumn[] = [{ name: 'Name', type: 'string', format: 'name' }]
// These move with the clock, whatever the object does.
const ageTitle = /^(age|duration|(first|last) (seen|schedule))$/i
const ageInCell = / \(\S+ ago\)$/

/** kubectl's own columns, after the time and the event. */
export class ServerColumns implements Format {
  readonly gatherMs = 50
  readonly needsTable = true
  readonly #screen: Screen
  readonly #isWide: boolean
  readonly #showsKind: boolean
  readonly #grids = new Map<string, Grid>()
  readonly #lastSeen = new Map<string, Cells>()
  #lastGrid: Grid | undefined

  constructor(screen: Screen, targets: Pick<Target, 'prefix'>[], isWide: boolean) {
    this.#screen = screen
    this.#isWide = isWide
    this.#showsKind = new Set(targets.map(({ prefix }) => prefix)).size > 1
  }

  row(event: WatchEvent, target: Target): ColumnsRow | undefined {
    if (event.type === 'SYNCED') return undefined
    const { name, namespace = '' } = event.object.metadata
    const key = `${target.prefix}/${namespace}/${name}`
    const before = this.#lastSeen.get(key)
    // An object that a relist found missing has no cells.
    const { columns = nameOnly, cells = [name] } = event.object as Partial<TableRow>
    const shown = columns.flatMap((column, index) =>
      this.#isWide || !column.priority ? { ...column, text: this.#textOf(cells[index], column, target) } : [],
    )
    if (target.namespaced && typeof target.namespace !== 'string') {
      shown.unshift({ name: 'Namespace', type: 'string', text: harmless(namespace) })
    }
    const own = { grid: this.#gridFor(shown), texts: shown.map(({ text }) => text) }
    const { grid, texts } = (columns === nameOnly && before) || own
    if (event.type === 'DELETED') this.#lastSeen.delete(key)
    else this.#lastSeen.set(key, own)

    const changes = shown.map(({ name, type, text }, index) => {
      if (before?.grid !== own.grid || type === 'date' || ageTitle.test(name)) return undefined
      return before.texts[index]!.replace(ageInCell, '') === text.replace(ageInCell, '') ? undefined : 'highlight'
    })
    return Object.assign([timeOfDay(), event.type, ...texts], {
      grid,
      colours: ['dim' as const, eventColours[event.type], ...changes],
      brief: [undefined, signs[event.type]],
    })
  }

  /** Each resource's rows stay in order, and go together under their heading. */
  render(rows: ColumnsRow[]): string {
    let text = ''
    for (const grid of new Set(rows.map(({ grid }) => grid))) {
      const own = rows.filter(row => row.grid === grid)
      text += grid.render(own, { room: this.#screen.columns, needsHeading: grid !== this.#lastGrid })
      this.#lastGrid = grid
    }
    return text
  }

  #textOf(cell: unknown, { name, type, format }: TableColumn, { prefix }: Target): string {
    const text = toText(cell ?? '')
    if (format === 'name' && this.#showsKind) return harmless(`${prefix}/${text}`)
    if (name === 'Age' && type === 'date' && /^\d{4}-/.test(text)) return ageOf(Date.now() - Date.parse(text))
    return harmless(text.replace(/[\t\r\n]+/g, ' ').trim())
  }

  #gridFor(columns: TableColumn[]): Grid {
    const titles = columns.map(({ name }) => harmless(String(name).toUpperCase()))
    const key = titles.join('\n')
    if (!this.#grids.has(key)) {
      // As wide as MODIFIED from the start.
      this.#grids.set(key, new Grid(this.#screen, ['TIME', 'EVENT   ', ...titles], [0, 1]))
    }
    return this.#grids.get(key)!
  }
}
