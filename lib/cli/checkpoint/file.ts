import { open, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises'
import { messageOf } from '../../api/errors.js'
import { isRecord } from '../../api/objects.js'
import type { Checkpoint } from '../../index.js'
import { lock } from './lock.js'

/** One checkpoint for each target's key. */
export type Checkpoints = Record<string, Checkpoint>

/** The JSON of each, still to be made. */
export type CheckpointTexts = Record<string, AsyncIterable<string>>

/** The file of `--checkpoint`. A reader finds the old contents or the new, never a part. */
export class CheckpointFile {
  readonly #name: string
  #path: string
  #unlock: (() => void) | undefined

  constructor(name: string) {
    this.#name = this.#path = name
  }

  /** Undefined for a missing or empty file. Fails now if the file could not be saved later. */
  async load(keys: string[]): Promise<Checkpoints | undefined> {
    await this.#lock()
    let text
    try {
      text = await readFile(this.#path, 'utf8').catch(ifMissing(''))
      await this.#writeDraft('')
      await rm(this.#draft)
    } catch (error) {
      throw this.#failure('use', error)
    }
    if (text === '') return undefined
    const watches = watchesIn(text)
    if (!watches) throw this.#refusal('is damaged, or is no checkpoint file of this version')
    const [saved, wanted] = [Object.keys(watches), keys].map(each => each.toSorted().join(', '))
    if (saved !== wanted) throw this.#refusal(`is for ${saved}, not ${wanted}`)
    return watches
  }

  async save(watches: CheckpointTexts): Promise<void> {
    try {
      await this.#writeDraft(textOf(watches))
      await rename(this.#draft, this.#path)
    } catch (error) {
      throw this.#failure('save', error)
    }
  }

  /** Lets another command have the file. The end of the process does that too. */
  close(): void {
    this.#unlock?.()
  }

  /** Two commands would each skip the events that the other has printed. */
  async #lock(): Promise<void> {
    try {
      // Saving replaces the path: a link must survive that, and a device must never meet it.
      this.#path = await realpath(this.#name).catch(ifMissing(this.#name))
      const stats = await stat(this.#path).catch(ifMissing(undefined))
      if (stats && !stats.isFile()) throw new Error('it is not a regular file')
      this.#unlock = await lock(this.#path)
    } catch (error) {
      throw this.#failure('use', error)
    }
    if (!this.#unlock) throw new Error(`The checkpoint file ${this.#name} is in use by another command; name another.`)
  }

  get #draft(): string {
    return `${this.#path}.kubevigil-draft`
  }

  async #writeDraft(text: string | AsyncIterable<string>): Promise<void> {
    await rm(this.#draft, { force: true })
    const file = await open(this.#draft, 'wx', 0o600)
    try {
      await writeFile(file, text)
      await file.sync()
    } finally {
      await file.close()
    }
  }

  #failure(verb: string, cause: unknown): Error {
    const why = messageOf(cause).replace(/^[A-Z]+: ([^,]+),.*/s, '$1')
    return new Error(`Cannot ${verb} the checkpoint file ${this.#name}: ${why}.`, { cause })
  }

  #refusal(why: string): Error {
    return new Error(`The checkpoint file ${this.#name} ${why}; name another, or delete it to start afresh.`)
  }
}

function ifMissing<T>(fallback: T): (error: NodeJS.ErrnoException) => Promise<T> {
  return async error => (error.code === 'ENOENT' ? fallback : Promise.reject(error))
}

async function* textOf(watches: CheckpointTexts): AsyncGenerator<string> {
  yield '{"format":1,"watches":{'
  for (const [index, [key, chunks]] of Object.entries(watches).entries()) {
    yield `${index > 0 ? ',' : ''}${JSON.stringify(key)}:`
    yield* chunks
  }
  yield '}}\n'
}

function watchesIn(text: string): Checkpoints | undefined {
  try {
    const { format, watches } = JSON.parse(text) as Record<string, unknown>
    if (format === 1 && isRecord(watches) && Object.values(watches).every(isRecord)) return watches as Checkpoints
  } catch {
    // The caller words the refusal.
  }
  return undefined
}
