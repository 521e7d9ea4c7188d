export function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1)
  return product ^ (product >>> 15)
}

/** In two lanes, which the processor works on side by side. It reads up to three bytes past `end`, and ignores them. */
export function hashOf(words: DataView, start: number, end: number, seed: number): number {
  let even = end - start
  let odd = mix(seed, 0x51ed270b)
  let at = start
  for (; at + 8 <= end; at = (at + 8) | 0) {
    even = mix(even, words.getInt32(at, true))
    odd = mix(odd, words.getInt32((at + 4) | 0, true))
  }
  for (; at < end; at = (at + 4) | 0) even = mix(even, words.getInt32(at, true) << (8 * Math.max(0, at + 4 - end)))
  return mix(mix(even, 1), odd)
}
