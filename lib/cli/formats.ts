import type { WatchEvent } from '../index.js'
import type { Target } from './targets.js'
import { harmless } from './text.js'

export type Row = string[]

export interface Format {
  /** How long rows gather before they are written together. */
  readonly gatherMs: number
  /** Sees every event, even one that is not to be printed. */
  row(event: WatchEvent, target: Target): Row | undefined
  render(rows: Row[]): string
}

function oneLineEach(line: (event: WatchEvent, target: Target) => string | undefined): Format {
  return {
    gatherMs: 0,
    row(event, target) {
      const text = line(event, target)
      return text === undefined ? undefined : [harmless(text)]
    },
    render: rows => `${rows.join('\n')}\n`,
  }
}

export const jsonFormat = oneLineEach((event, { key }) =>
  JSON.stringify(event.type === 'SYNCED' ? { ...event, resource: key } : event),
)

export const nameFormat = oneLineEach((event, { prefix }) =>
  event.type === 'SYNCED' ? undefined : `${prefix}/${event.object.metadata.name}`,
)
