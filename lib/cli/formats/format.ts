import type { WatchEvent } from '../../index.js'
import type { Target } from '../targets.js'

export type Row = string[]

export interface Format {
  /** How long rows gather before they are written together. */
  readonly gatherMs: number
  /** Whether it is given the server's table rows in place of objects. */
  readonly needsTable?: boolean
  /** Sees every event, even one that is not to be printed. */
  row(event: WatchEvent, target: Target): Row | undefined
  render(rows: Row[]): string
}
