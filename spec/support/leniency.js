const isObject = value => typeof value === 'object' && value !== null
const sizeOf = collection => collection.length ?? collection.size
const isCollection = value => Array.isArray(value) || value instanceof Set || value instanceof Map

/**
 * The ways in which `found` fits a pattern only because tap is lenient: it ignores extra elements, finds `{}` in any
 * object and a string inside a longer one, and compares with `==`. Only a `message` may be given in part.
 */
export function leniencies(found, pattern, path = 'value') {
  if (found === pattern || pattern instanceof RegExp || typeof pattern === 'function') return []
  if (!isObject(pattern) || !isObject(found)) {
    const isExcerpt = /^value$|\.message$/.test(path) && typeof found === 'string' && typeof pattern === 'string'
    return isExcerpt || Object.is(found, pattern) ? [] : [`${path} is ${show(found)}, not ${show(pattern)}`]
  }
  if (isCollection(pattern) && sizeOf(found) !== sizeOf(pattern)) {
    return [`${path} has ${sizeOf(found)} elements, not ${sizeOf(pattern)}`]
  }
  const keys = Object.keys(pattern)
  if (keys.length === 0 && pattern.constructor === Object && Object.keys(found).length > 0) {
    return [`${path} is not empty`]
  }
  return keys.flatMap(key => leniencies(found[key], pattern[key], `${path}.${key}`))
}

function show(value) {
  return typeof value === 'string' ? JSON.stringify(value) : String(value)
}
