type Field = 'object' | 'previous'
type Decode = () => unknown
type Lazy = Record<Field, { decode: Decode | undefined; value?: unknown }>

const lazyKey = Symbol()

// No closure is made for each event: V8 puts accessors in its old generation, where they would keep the objects alive.
const accessorsOf = (field: Field): PropertyDescriptor & ThisType<{ [lazyKey]: Lazy }> => ({
  enumerable: true,
  configurable: true,
  get() {
    const lazy = this[lazyKey]
    const { decode } = lazy[field]
    if (decode) lazy[field] = { decode: undefined, value: decode() }
    return lazy[field].value
  },
  set(value) {
    this[lazyKey][field] = { decode: undefined, value }
  },
})
const ofObject = /* @__PURE__ */ accessorsOf('object')
const ofPrevious = /* @__PURE__ */ accessorsOf('previous')

/** Gives an event its `object` and `previous`, each of which is decoded when it is first read. */
export function lazyEvent(event: object, object: Decode, previous: Decode | undefined): object {
  const value: Lazy = { object: { decode: object }, previous: { decode: previous } }
  Object.defineProperty(event, lazyKey, { value })
  Object.defineProperty(event, 'object', ofObject)
  return previous ? Object.defineProperty(event, 'previous', ofPrevious) : event
}
