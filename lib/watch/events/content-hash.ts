import type { KubeObject } from '../../api/objects.js'
import { typeOf } from '../../api/partial.js'

function mix(seed: number, text: string): number {
  let hash = seed
  for (let at = 0; at <= text.length; at++) {
    hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1) + 1
    hash ^= hash >>> 15
  }
  return hash
}

/** Leaves out the version, and what may differ between two reads of one state. */
function contentOf({ apiVersion, kind, metadata, ...rest }: KubeObject): object {
  const { resourceVersion, ...unversioned } = metadata ?? {}
  // The metrics API stamps each answer with the time of the request.
  return [{ ...unversioned, creationTimestamp: 0 }, rest]
}

function isBranch(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !(value instanceof Date)
}

/** The same for equal content in any order of keys. */
export function contentHash(object: KubeObject): number {
  const pending: [value: unknown, path: number][] = [[contentOf(object), 1]]
  let low = 0
  let high = 0
  for (let top; (top = pending.pop());) {
    const [value, path] = top
    if (isBranch(value)) for (const [key, member] of Object.entries(value)) pending.push([member, mix(path, key)])
    const text = isBranch(value) ? String(Array.isArray(value)) : typeof value + String(value)
    low = (low + mix(path, text)) >>> 0
    high = (high + mix(~path, text)) >>> 0
  }
  return (high >>> 11) * 2 ** 32 + low
}

export function sameContent(first: KubeObject, second: KubeObject): boolean {
  if (typeOf(first).apiVersion !== typeOf(second).apiVersion) return false
  const pending: unknown[] = [contentOf(first), contentOf(second)]
  while (pending.length > 0) {
    const one = pending.pop()
    const other = pending.pop()
    if (!isBranch(one) || !isBranch(other)) {
      if (one instanceof Date && other instanceof Date && Number(one) === Number(other)) continue
      return false
    }
    const keys = Object.keys(one)
    if (Array.isArray(one) !== Array.isArray(other) || keys.length !== Object.keys(other).length) return false
    for (const key of keys) {
      if (!Object.hasOwn(other, key)) return false
      if (one[key] !== other[key]) pending.push(one[key], other[key])
    }
  }
  return true
}
