// Steps over JSON and checks its grammar as JSON.parse would, but builds nothing.
// Literals are faster here than a module's constants: 0x22 is a quote, 0x2c a comma, 0x3a a colon, 0x5c a backslash,
// 0x5b and 0x7b open an array and an object, and each closes with the byte two higher.

/** Zero bytes that must follow the JSON. They are valid nowhere, so no loop needs to look for the end. */
export const paddingBytes = 8

/**
 * What is thrown for damage, which is often just the end of a chunk. It is no Error, whose stack would be dear. No call
 * is made on the way to it either, since V8 compiles a function anew for each call that it has not seen before.
 */
export const damage = Symbol()

const closers: number[] = []

export function afterSpace(bytes: Uint8Array, at: number): number {
  // The bits of a tab, a newline, a return and a space, counted from byte 1.
  for (let bit; (bit = (bytes[at]! - 1) & 0xff) < 32 && (0x80001300 >>> bit) & 1;) at++
  return at
}

/** `at` is just inside the opening quote. */
export function afterString(bytes: Uint8Array, words: DataView, at: number): number {
  for (;;) {
    // Four bytes at a time: a subtraction borrows from the top bit of a quote, a backslash or a control character.
    const word = words.getInt32(at, true)
    const special = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080
    if (special === 0) {
      at = (at + 4) | 0
      continue
    }
    const shift = (31 - Math.clz32(special & -special)) & 24
    at = (at + (shift >> 3)) | 0
    if (((word >> shift) & 0xff) === 0x22) return (at + 1) | 0
    at = afterEscape(bytes, at)
  }
}

function afterEscape(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== 0x5c) throw damage
  if (bytes[at + 1] === 0x22) return at + 2
  const escape = /^([\\/bfnrt]|u[\da-fA-F]{4})/.exec(String.fromCharCode(...bytes.subarray(at + 1, at + 6)))
  if (!escape) throw damage
  return at + 1 + escape[0].length
}

function afterDigits(bytes: Uint8Array, start: number): number {
  let at = start
  while ((bytes[at]! ^ 0x30) < 10) at++
  if (at === start) throw damage
  return at
}

function afterScalar(bytes: Uint8Array, words: DataView, at: number): number {
  const word = words.getInt32(at)
  // "true", "null" and "fals".
  if (word === 0x74727565 || word === 0x6e756c6c) return at + 4
  if (word === 0x66616c73 && bytes[at + 4] === 0x65) return at + 5
  if (bytes[at] === 0x2d) at++
  at = bytes[at] === 0x30 ? at + 1 : afterDigits(bytes, at)
  if (bytes[at] === 0x2e) at = afterDigits(bytes, at + 1)
  if ((bytes[at]! | 0x20) !== 0x65) return at
  return afterDigits(bytes, bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1)
}

export function afterValue(bytes: Uint8Array, words: DataView, at: number): number {
  let depth = 0
  let closer = 0
  for (;;) {
    if (closer === 0x7d) {
      if (bytes[(at = afterSpace(bytes, at))] !== 0x22) throw damage
      at = afterSpace(bytes, afterString(bytes, words, (at + 1) | 0))
      if (bytes[at] !== 0x3a) throw damage
      at = (at + 1) | 0
    }
    let byte = bytes[(at = afterSpace(bytes, at))]!
    if (byte === 0x22) {
      at = afterString(bytes, words, (at + 1) | 0)
    } else if ((byte | 0x20) === 0x7b) {
      if (bytes[(at = afterSpace(bytes, (at + 1) | 0))] !== byte + 2) {
        closers[depth++] = closer
        closer = byte + 2
        continue
      }
      at = (at + 1) | 0
    } else {
      at = afterScalar(bytes, words, at)
    }
    for (;;) {
      if (depth === 0) return at
      byte = bytes[(at = afterSpace(bytes, at))]!
      at = (at + 1) | 0
      if (byte === 0x2c) break
      if (byte !== closer) throw damage
      closer = closers[--depth]!
    }
  }
}
