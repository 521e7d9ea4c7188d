type Field = 'object' | 'previous'
type Lazy = Record<Field, (() => unknown) | undefined>

const lazyKey = Symbol()

// All events share these. V8 puts each pair of accessors in its old generation, which would keep every object read alive.
const accessorsOf = (field: Field): PropertyDescriptor & ThisType<{ [lazyKey]: Lazy } & Record<Field, unknown>> => ({
  enumerable: true,
  configurable: true,
  get() {
    const value = this[lazyKey][field]!()
    return (this[field] = value)
  },
  set(value) {
    this[lazyKey][field] = () => value
  },
})
const ofObject = /* @__PURE__ */ accessorsOf('object')
const ofPrevious = /* @__PURE__ */ accessorsOf('previous')

/** Gives an event its `object` and `previous`, each of which is made when it is first read. */
export function lazyEvent(event: object, object: Lazy[Field], previous: Lazy[Field]): object {
  Object.defineProperty(event, lazyKey, { value: { object, previous } })
  Object.defineProperty(event, 'object', ofObject)
  return previous ? Object.defineProperty(event, 'previous', ofPrevious) : event
}
