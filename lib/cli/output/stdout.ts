import { closeSync, fdatasyncSync, fstatSync, openSync, readSync, writeSync } from 'node:fs'
import { Socket } from 'node:net'
import { Writable } from 'node:stream'

const newline = 0x0a

/** For a file or a device, Node's own stdout takes a short write for a whole one, and so hides a full disk. */
export function openStdout(): Writable {
  return process.stdout instanceof Socket ? process.stdout : new FileOutput(1)
}

export class FileOutput extends Writable {
  /** Whether the next write first ends a line that an earlier run left half written. */
  needsNewLine = false
  readonly #fd: number

  constructor(fd: number) {
    super()
    this.#fd = fd
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
    try {
      if (this.needsNewLine && endsInMidLine(this.#fd)) this.#writeAll(Buffer.of(newline))
      this.needsNewLine = false
      this.#writeAll(chunk)
    } catch (error) {
      return done(error as Error)
    }
    done()
  }

  /** Whether what was written would survive a power cut. A network disk may say only now that it is full. */
  sync(): boolean {
    try {
      if (fstatSync(this.#fd).isFile()) fdatasyncSync(this.#fd)
    } catch (error) {
      // These two mean that the file system has no such thing.
      if (/^(EINVAL|ENOTSUP)$/.test((error as NodeJS.ErrnoException).code ?? '')) return true
      this.destroy(error as Error)
      return false
    }
    return true
  }

  #writeAll(bytes: Buffer): void {
    for (let at = 0; at < bytes.length;) {
      const count = writeSync(this.#fd, bytes, at)
      if (count === 0) throw new Error('it takes no more bytes')
      at += count
    }
  }
}

function endsInMidLine(fd: number): boolean {
  const stats = fstatSync(fd)
  if (!stats.isFile() || stats.size === 0) return false
  let reader: number | undefined
  try {
    // The shell opened it for writing only.
    reader = openSync(`/dev/fd/${fd}`, 'r')
    const last = Buffer.alloc(1)
    readSync(reader, last, 0, 1, stats.size - 1)
    return last[0] !== newline
  } catch {
    // An empty line does less harm than two events on one.
    return true
  } finally {
    if (reader !== undefined) closeSync(reader)
  }
}
