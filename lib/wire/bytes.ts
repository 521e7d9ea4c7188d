/** Node's chunks can decode a range of themselves, with no view made in between. */
type Bytes = Uint8Array & { utf8Slice?(start: number, end: number): string }

const scratchBytes = 64 * 1024
const piecesPerMerge = 1024

let decoder: InstanceType<typeof TextDecoder> | undefined
let scratch: Uint8Array | undefined

export function textOf(bytes: Bytes, start: number, end: number): string {
  if (bytes.utf8Slice) return bytes.utf8Slice(start, end)
  return (decoder ??= new TextDecoder('utf-8', { ignoreBOM: true })).decode(bytes.subarray(start, end))
}

/** A plain view, which is cheaper to make than the one that a Node chunk's own `subarray` gives. */
export function viewOf(bytes: Uint8Array, start: number, end: number): Uint8Array {
  return new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start)
}

/** The pieces end to end, in memory that the next call may write over. */
export function joinBriefly(pieces: readonly Uint8Array[]): Uint8Array {
  if (pieces.length === 1) return pieces[0]!
  const size = sizeOf(pieces)
  if (size > scratchBytes) return copyInto(new Uint8Array(size), pieces)
  return copyInto(viewOf((scratch ??= new Uint8Array(scratchBytes)), 0, size), pieces)
}

export function sizeOf(pieces: readonly Uint8Array[]): number {
  let size = 0
  for (const piece of pieces) size += piece.length
  return size
}

export function copyInto(target: Uint8Array, pieces: readonly Uint8Array[]): Uint8Array {
  let at = 0
  for (const piece of pieces) {
    target.set(piece, at)
    at += piece.length
  }
  return target
}

/** The start of a value whose end has not arrived. It stays off the heap, however small the chunks are. */
export class HeldBytes {
  size = 0
  pieces: Uint8Array[] = []
  #merged = 0

  add(chunk: Uint8Array, start: number, end: number): void {
    this.size += end - start
    if (this.pieces.push(viewOf(chunk, start, end)) - this.#merged < piecesPerMerge) return
    const recent = this.pieces.splice(this.#merged++)
    this.pieces.push(copyInto(new Uint8Array(sizeOf(recent)), recent))
  }

  take(): Uint8Array[] {
    const { pieces } = this
    this.pieces = []
    this.size = this.#merged = 0
    return pieces
  }
}
