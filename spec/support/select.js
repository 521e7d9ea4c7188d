/** What option `fields` means, written the slow way. Each path is a list of keys. */
export function select(value, paths) {
  if (paths.some(path => path.length === 0) || typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(element => select(element, paths))
  const members = Object.entries(value).flatMap(([key, member]) => {
    const rests = paths.filter(([first]) => first === key).map(path => path.slice(1))
    return rests.length > 0 ? [[key, select(member, rests)]] : []
  })
  return Object.fromEntries(members)
}

const identity = [
  'apiVersion',
  'kind',
  ...['name', 'namespace', 'uid', 'resourceVersion'].map(key => ['metadata', key]),
]

export function selectFields(object, fields) {
  return select(
    object,
    [...identity, ...fields].map(path => (Array.isArray(path) ? path : path.split('.'))),
  )
}

/** As a watch, list or informer gives an object of which that option has left something out. */
export function marked(object, by = 'fields', more) {
  return { ...object, [Symbol.for('kubevigil.partial')]: { by, ...more } }
}
