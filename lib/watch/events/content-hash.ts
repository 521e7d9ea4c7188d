import type { KubeObject } from '../../api/objects.js'

function mix(seed: number, text: string): number {
  let hash = seed
  for (let at = 0; at <= text.length; at++) {
    hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1) + 1
    hash ^= hash >>> 15
  }
  return hash
}

/** The same for equal content in any order of keys. It leaves out what may differ between two reads of one state. */
export function contentHash({ apiVersion, kind, metadata, ...rest }: KubeObject): number {
  // The metrics API stamps each answer with the time of the request.
  const pending: [value: unknown, path: number][] = [[[{ ...metadata, creationTimestamp: 0 }, rest], 1]]
  let low = 0
  let high = 0
  for (let top; (top = pending.pop());) {
    const [value, path] = top
    const isBranch = typeof value === 'object' && value !== null && !(value instanceof Date)
    if (isBranch) for (const [key, member] of Object.entries(value)) pending.push([member, mix(path, key)])
    const text = isBranch ? String(Array.isArray(value)) : typeof value + String(value)
    low = (low + mix(path, text)) >>> 0
    high = (high + mix(~path, text)) >>> 0
  }
  return (high >>> 11) * 2 ** 32 + low
}
