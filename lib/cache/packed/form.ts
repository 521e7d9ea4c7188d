import { invalidOption } from '../../api/errors.js'
import type { ObjectMeta } from '../../api/objects.js'
import { markPartial, type PartialMark, partialMarkOf } from '../../api/partial.js'
import { named } from '../../source/named.js'
import { sameContent } from '../../watch/events/content-hash.js'
import { joinBriefly, textOf } from '../../wire/bytes.js'
import { dropManagedFields } from '../../wire/managed-fields.js'
import type { Arrived, Form, ShareLabels } from '../forms.js'
import { lazyEvent } from './lazy-event.js'
import { Pages, placeAlone, Slot } from './pages.js'
import { type Json, jsonKey } from './parser.js'

/** An object's JSON, and the little that is needed without decoding it. */
class Packed extends Slot {
  /** List items leave these two out. */
  apiVersion = ''
  kind = ''
  metadata!: ObjectMeta
  isFrame = false
}

/** A subclass's objects come whole, since it may look at them or change them. */
function jsonOf(object: Arrived & { [jsonKey]?: Json }): Json {
  try {
    return object[jsonKey] ?? { pieces: [new TextEncoder().encode(JSON.stringify(object))], isFrame: false }
  } catch {
    const name = JSON.stringify(object.metadata.name)
    throw invalidOption(`Object ${name} from option "machine" cannot be written as JSON. Leave out "packed".`)
  }
}

function describe(packed: Packed, { apiVersion, kind, metadata }: Arrived | Packed, isFrame: boolean): Packed {
  const { uid, resourceVersion, labels } = metadata
  packed.apiVersion = apiVersion
  packed.kind = kind
  packed.metadata = { uid, resourceVersion, labels }
  packed.isFrame = isFrame
  return packed
}

function alone(object: Arrived | Packed, { pieces, isFrame }: Json): Packed {
  const packed = describe(new Packed(), object, isFrame)
  placeAlone(packed, pieces)
  return packed
}

/** Objects as bytes outside the heap. An object keeps its `Packed` for life, so a waiting event shows the latest state. */
export function packedForm(indexesNeedAll: boolean, shareLabels: ShareLabels, omitManagedFields = false): Form<Packed> {
  const pages = new Pages()
  let mark: PartialMark | undefined

  /** The text is taken now, since the bytes may move or be freed before it is parsed. */
  const decoderOf = ({ bytes, isFrame, apiVersion, kind }: Packed): (() => Arrived) => {
    const text = textOf(bytes, 0, bytes.length)
    return () => {
      const object = (isFrame ? JSON.parse(text).object : JSON.parse(text)) as Arrived
      if (omitManagedFields) dropManagedFields(object)
      return markPartial(named(object, apiVersion || kind ? { apiVersion, kind } : undefined), mark)
    }
  }
  const read = (packed: Packed): Arrived => decoderOf(packed)()
  const lasting = (packed: Packed): Packed => alone(packed, { pieces: [packed.bytes], isFrame: packed.isFrame })

  return {
    hold(object, held = new Packed()) {
      const { pieces, isFrame } = jsonOf(object)
      mark = partialMarkOf(object)
      pages.write(describe(held, object, isFrame), pieces)
      held.metadata.labels = shareLabels(held.metadata.labels)
      return held
    },
    indexed: (object, held) => (indexesNeedAll ? read(held) : object),
    release(held, object) {
      const last = object ? alone(object, jsonOf(object)) : lasting(held!)
      if (held) pages.free(held)
      return last
    },
    labelsOf: held => held.metadata.labels,
    lasting,
    read,
    delivered(event) {
      if (event.type === 'SYNCED') return event
      const { object, previous, ...rest } = event as typeof event & { previous?: Packed }
      return lazyEvent(rest, decoderOf(object), previous && decoderOf(previous)) as typeof event
    },
    isSame(held, object) {
      // A list item's JSON may not say which version it is served at.
      if (held.apiVersion !== object.apiVersion) return false
      const json = jsonOf(object)
      const bytes = joinBriefly(json.pieces)
      const isSameJson = textOf(bytes, 0, bytes.length) === textOf(held.bytes, 0, held.size)
      return isSameJson || sameContent(read(held), read(alone(object, json)))
    },
  }
}
