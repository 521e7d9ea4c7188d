import { acceptMetadata } from '../api/consistent-read.js'
import type { AnyObject, KubeObject, StandardMeta, WatchFrame } from '../api/objects.js'
import { FrameReader } from '../wire/frame-reader.js'
import { ListDecoder, type ListItem } from '../wire/list.js'
import { dropManagedFields } from '../wire/managed-fields.js'
import type { Representation, SelectOptions } from './types.js'

export interface TableColumn {
  name: string
  /** An OpenAPI type, or `date`. */
  type: string
  /** `name` marks the column of the object's name. */
  format?: string
  description?: string
  /** kubectl shows those above 0 only with `-o wide`. */
  priority?: number
}

/** What option `table` gives in place of each object. */
export interface TableRow extends KubeObject {
  metadata?: StandardMeta
  /** Shared between rows. */
  columns: readonly TableColumn[]
  /** One for each column. */
  cells: unknown[]
}

const type = { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata' }
const nameAndAge: TableColumn[] = [
  { name: 'Name', type: 'string', format: 'name', priority: 0 },
  { name: 'Age', type: 'date', priority: 0 },
]

/** @internal With option `table`: asks for the server's Table, and decodes each of its rows as an object. */
export function tableRepresentation({ omitManagedFields }: SelectOptions): Representation {
  // An informer freezes them.
  const ownColumns = nameAndAge.map(column => ({ ...column }))
  /** With no columns, the server has no Table and has sent the object itself. */
  const rowOf = (sent: AnyObject | undefined, columns: unknown): AnyObject => {
    const metadata = ((columns ? sent?.object : sent) as AnyObject | undefined)?.metadata
    const cells = columns ? (sent?.cells ?? []) : [metadata?.name, metadata?.creationTimestamp ?? null]
    const row = { ...type, metadata, columns: columns ?? ownColumns, cells }
    if (omitManagedFields) dropManagedFields(row)
    return row
  }
  return {
    accept: acceptMetadata('Table'),
    partial: 'table',
    List: class extends ListDecoder {
      protected override readonly itemsAlias = 'rows'
      #columns: unknown

      protected override keepMember(key: string, value: unknown): void {
        if (key === 'columnDefinitions') this.#columns = value
        super.keepMember(key, value)
        // Inferred deletes take their type from here when the list is empty.
        Object.assign(this.head, type, { kind: `${type.kind}List` })
      }

      override push(chunk: Uint8Array): ListItem[] {
        const items = super.push(chunk)
        for (const item of items) {
          const parse = item.parse.bind(item)
          item.parse = () => rowOf(parse(), this.#columns)
        }
        return items
      }
    },
    Frames: class extends FrameReader {
      /** Only a stream's first frame has them. */
      #columns: unknown

      override async next(): Promise<IteratorResult<WatchFrame[], undefined>> {
        const result = await super.next()
        return result.done ? result : { value: result.value.flatMap(frame => this.#framesIn(frame)) }
      }

      #framesIn(frame: WatchFrame): WatchFrame[] {
        if (frame.type === 'ERROR') return [frame]
        const { type, object } = frame
        const columns = (this.#columns = object.columnDefinitions ?? this.#columns)
        const rows = columns && Array.isArray(object.rows) ? (object.rows as AnyObject[]) : []
        // A bookmark may have no row, and then its version is the Table's own.
        return rows[0]
          ? rows.map(row => ({ type, object: rowOf(row, columns) }))
          : [{ type, object: rowOf(object, undefined) }]
      }
    },
  }
}
