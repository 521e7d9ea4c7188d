import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, anObject, aSignal, aText, checkOptions, either, type Rule } from '../api/options.js'
import type { AttachOptions, ExecOptions } from './types.js'

const isDimension = (value: unknown): boolean =>
  Number.isInteger(value) && (value as number) > 0 && (value as number) < 2 ** 16

export const aSize: Rule = [
  '{ columns, rows }, each from 1 to 65,535',
  value => isRecord(value) && isDimension(value.columns) && isDimension(value.rows),
]

export const isChunk = (value: unknown): value is string | Uint8Array =>
  typeof value === 'string' || value instanceof Uint8Array

const attachRules: Record<keyof AttachOptions, Rule> = {
  namespace: aText,
  name: aText,
  container: aText,
  input: ['text, bytes or an async iterable of them', value => isChunk(value) || Symbol.asyncIterator in Object(value)],
  closeStdin: aBoolean,
  tty: either(aBoolean, aSize),
  signal: aSignal,
  clock: anObject,
}

// A NUL cannot be passed to a program, and half a surrogate pair would arrive as another character.
const isArgument = (value: unknown): boolean => typeof value === 'string' && !/[\0\p{Cs}]/u.test(value)

const aCommand: Rule = [
  "a list of strings with no NUL, the program first, such as ['sh', '-c', 'ls | wc']",
  value => Array.isArray(value) && Boolean(value[0]) && Array.from(value).every(isArgument),
]

export function checkSessionOptions(verb: 'exec' | 'attach', options: Partial<ExecOptions>): void {
  checkOptions(verb, options, verb === 'exec' ? { command: aCommand, ...attachRules } : attachRules)
  if (!options.name) throw invalidOption(`${verb}() needs option "name", the pod.`)
  if (verb === 'exec' && !options.command) throw invalidOption(`exec() needs option "command": ${aCommand[0]}.`)
}
