import { open, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises'
import { messageOf } from '../../api/errors.js'
import { isRecord } from '../../api/objects.js'
import type { Checkpoint } from '../../index.js'

/** One checkpoint for each target's key. */
export type Checkpoints = Record<string, Checkpoint>

/** The JSON of each, still to be made. */
export type CheckpointTexts = Record<string, AsyncIterable<string>>

/** The file of `--checkpoint`. A reader finds the old contents or the new, never a part. */
export class CheckpointFile {
  readonly #name: string
  #path: string

  constructor(name: string) {
    this.#name = this.#path = name
  }

  /** Undefined for a missing or empty file. Fails now if the file could not be saved later. */
  async load(keys: string[]): Promise<Checkpoints | undefined> {
    let text
    try {
      text = await this.#read()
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

  get #draft(): string {
    return `${this.#path}.kubevigil-draft`
  }

  async #read(): Promise<string> {
    try {
      // Saving replaces the path: a link must survive that, and a device must never meet it.
      this.#path = await realpath(this.#name)
      if (!(await stat(this.#path)).isFile()) throw new Error('it is not a regular file')
      return await readFile(this.#path, 'utf8')
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
      return ''
    }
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
