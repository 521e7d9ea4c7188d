// Just enough of ASN.1's Distinguished Encoding Rules to write a certificate.

export function element(tag: number, ...contents: Uint8Array[]): Buffer {
  const body = Buffer.concat(contents)
  const digits: number[] = []
  for (let rest = body.length; rest > 0; rest >>>= 8) digits.unshift(rest & 0xff)
  const length = body.length < 0x80 ? [body.length] : [0x80 | digits.length, ...digits]
  return Buffer.concat([Buffer.of(tag, ...length), body])
}

export const sequence = (...items: Uint8Array[]): Buffer => element(0x30, ...items)
export const set = (item: Uint8Array): Buffer => element(0x31, item)
export const explicit = (number: number, item: Uint8Array): Buffer => element(0xa0 | number, item)
export const implicit = (number: number, bytes: Uint8Array): Buffer => element(0x80 | number, bytes)
export const yes = (): Buffer => element(0x01, Buffer.of(0xff))
export const integer = (bytes: Uint8Array): Buffer => element(0x02, bytes)
export const bits = (bytes: Uint8Array, unusedBits = 0): Buffer => element(0x03, Buffer.of(unusedBits), bytes)
export const octets = (bytes: Uint8Array): Buffer => element(0x04, bytes)
export const text = (value: string): Buffer => element(0x0c, Buffer.from(value))

export function oid(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split('.').map(Number)
  const bytes = [first * 40 + second, ...rest].flatMap(arc => {
    const groups = [arc & 0x7f]
    while ((arc >>>= 7) > 0) groups.unshift(0x80 | (arc & 0x7f))
    return groups
  })
  return element(0x06, Buffer.from(bytes))
}

export function time(date: Date): Buffer {
  const digits = `${date.toISOString().slice(0, 19).replace(/\D/g, '')}Z`
  // X.509 wants two-digit years until 2049, and four after that.
  return date.getUTCFullYear() < 2050 ? element(0x17, Buffer.from(digits.slice(2))) : element(0x18, Buffer.from(digits))
}

/** The elements inside a constructed element, each with its own tag and length. */
export function children(parent: Buffer): Buffer[] {
  const found: Buffer[] = []
  for (let at = span(parent, 0).start; at < parent.length;) {
    const { end } = span(parent, at)
    found.push(parent.subarray(at, end))
    at = end
  }
  return found
}

function span(bytes: Buffer, at: number): { start: number; end: number } {
  const first = bytes.readUInt8(at + 1)
  const digits = first < 0x80 ? 0 : first & 0x7f
  const start = at + 2 + digits
  return { start, end: start + (digits ? bytes.readUIntBE(at + 2, digits) : first) }
}
