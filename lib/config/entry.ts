import { isDeepStrictEqual } from 'node:util'
import { messageOf, type VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { redacted } from './conceal.js'
import { configError, decodeCredential, readCredentialFile, showPath, whyUnreadable } from './text.js'

export type Kind = 'cluster' | 'user' | 'context'
export type Fields = Record<string, unknown>

/** The key under which an entry remembers its file. No parsed data can forge it. */
export const origin = Symbol.for('kubevigil.kubeconfigFile')

export function originOf(fields: object): string | undefined {
  return (fields as { [origin]?: string })[origin]
}

/** Escapes what cannot be seen, or two different names would look the same in an error. */
export function quote(name: string): string {
  const shown = name.slice(0, 200).replace(/(?! )[\p{C}\s]/gu, char => `\\u{${char.codePointAt(0)!.toString(16)}}`)
  return `"${shown}"`
}

export function describeSource(file: string | undefined): string {
  return file === undefined ? 'the kubeconfig object' : `kubeconfig ${showPath(file)}`
}

/** YAML 1.1's spellings as a boolean; anything else as it is. */
export function asFlag(value: unknown): unknown {
  if (typeof value !== 'string') return value
  if (/^(y|yes|on|true)$/i.test(value)) return true
  return /^(n|no|off|false)$/i.test(value) ? false : value
}

/** PEM from a pair of fields such as `client-key` and `client-key-data`. */
export interface PemField {
  field: string
  text: string
  file?: string
}

/** Typed reads of one cluster, user or context. Errors name the file, the entry and the field, never the value. */
export class Entry {
  readonly name: string
  readonly file: string | undefined
  readonly #kind: Kind
  readonly #fields: Fields
  readonly #prefix: string

  constructor(kind: Kind, name: string, fields: object, file = originOf(fields), prefix = '') {
    this.#kind = kind
    this.name = name
    this.file = file
    this.#fields = fields as Fields
    this.#prefix = prefix
  }

  error(field: string, problem: string): VigilError {
    const where = `${describeSource(this.file)}, ${this.#kind} ${quote(this.name)}`
    return configError(`In ${where}, field ${quote(this.#prefix + field)} ${problem}`)
  }

  /** The entry less some fields, which are then neither used nor checked. */
  without(fields: string[]): Entry {
    const kept = Object.entries(this.#fields).filter(([name]) => !fields.includes(name))
    return new Entry(this.#kind, this.name, Object.fromEntries(kept), this.file, this.#prefix)
  }

  equals(other: Entry): boolean {
    return isDeepStrictEqual(this.#fields, other.#fields)
  }

  get keys(): string[] {
    return Object.keys(this.#fields)
  }

  /** Null and the empty string count as absent, as they do for kubectl. */
  raw(field: string): unknown {
    const value = this.#fields[field]
    if (value === redacted) {
      throw this.error(field, 'was redacted by JSON.stringify. Pass the result of loadKubeConfig itself.')
    }
    return value === null || value === '' ? undefined : value
  }

  text(field: string): string | undefined {
    const value = this.raw(field)
    return value === undefined ? undefined : this.#asText(field, value)
  }

  required(field: string): string {
    const value = this.text(field)
    if (value === undefined) throw this.error(field, 'is missing. Add it.')
    return value
  }

  flag(field: string): boolean {
    const value = asFlag(this.raw(field)) ?? false
    if (typeof value !== 'boolean') throw this.error(field, 'must be true or false.')
    return value
  }

  texts(field: string): string[] {
    return this.#list(field).map((item, index) => this.#asText(`${field}[${index}]`, item ?? ''))
  }

  section(field: string): Entry | undefined {
    const value = this.raw(field)
    return value === undefined ? undefined : this.#asSection(field, value)
  }

  sections(field: string): Entry[] {
    return this.#list(field).map((item, index) => this.#asSection(`${field}[${index}]`, item))
  }

  exclusive(one: string, other: string): void {
    if (this.raw(one) === undefined || this.raw(other) === undefined) return
    throw this.error(one, `cannot be used together with "${other}". Remove one of them.`)
  }

  /** Runs a check that throws its reason as a plain Error. */
  check<T>(field: string, check: () => T): T {
    try {
      return check()
    } catch (thrown) {
      throw this.error(field, `cannot be used: ${messageOf(thrown)}. Correct or replace it.`)
    }
  }

  readFile(field: string): string {
    const file = this.required(field)
    try {
      return readCredentialFile(file)
    } catch (thrown) {
      throw this.error(
        field,
        `names ${showPath(file)}, which cannot be read: ${whyUnreadable(thrown)}. Check the path.`,
      )
    }
  }

  pem(fileField: string): PemField | undefined {
    const field = `${fileField}-data`
    this.exclusive(fileField, field)
    const file = this.text(fileField)
    if (file) return { field: fileField, file, text: this.readFile(fileField) }
    const base64 = this.text(field)?.replace(/\s+/g, '')
    if (!base64) return undefined
    if (/[^A-Za-z0-9+/=]/.test(base64)) throw this.error(field, 'is not base64. Encode the whole PEM file as base64.')
    return { field, text: decodeCredential(Buffer.from(base64, 'base64')) }
  }

  #list(field: string): unknown[] {
    const value = this.raw(field) ?? []
    if (!Array.isArray(value)) throw this.error(field, 'must be a list.')
    return value
  }

  #asText(field: string, value: unknown): string {
    if (!['string', 'number', 'boolean'].includes(typeof value)) throw this.error(field, 'must be a string.')
    const text = String(value)
    if (text.includes('\0')) throw this.error(field, 'holds a NUL character. Remove it.')
    return text
  }

  #asSection(field: string, value: unknown): Entry {
    if (!isRecord(value)) throw this.error(field, 'must be a mapping.')
    return new Entry(this.#kind, this.name, value, this.file, `${this.#prefix}${field}.`)
  }
}
