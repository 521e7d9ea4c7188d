import { invalidOption } from './errors.js'
import { isRecord } from './objects.js'

/** What an option must be, in words, and the test for it. */
export type Rule = readonly [expected: string, accepts: (value: unknown) => boolean]

const isText = (value: unknown): boolean => typeof value === 'string' && value !== ''

export const aString: Rule = ['a string', value => typeof value === 'string']
export const aText: Rule = ['a string that is not empty', isText]
export const aTextList: Rule = ['a list of strings', value => Array.isArray(value) && value.every(isText)]
export const aBoolean: Rule = ['true or false', value => typeof value === 'boolean']
export const aFunction: Rule = ['a function', value => typeof value === 'function']
export const anObject: Rule = ['an object', isRecord]
export const aCount: Rule = ['a whole number above 0', value => Number.isSafeInteger(value) && (value as number) > 0]
export const aDuration: Rule = [
  'a number of milliseconds above 0',
  value => typeof value === 'number' && value > 0 && value < 2 ** 31,
]
export const aSignal: Rule = [
  'an AbortSignal',
  value => isRecord(value) && typeof value.aborted === 'boolean' && typeof value.addEventListener === 'function',
]

export function either(first: Rule, second: Rule): Rule {
  return [`${first[0]}, or ${second[0]}`, value => first[1](value) || second[1](value)]
}

/** Refuses unknown and ill-typed options. Values are never quoted, since some are secrets. */
export function checkOptions(owner: string, options: unknown, rules: Readonly<Record<string, Rule>>): void {
  if (!isRecord(options)) throw invalidOption(`The options of ${owner} must be an object.`)
  for (const [name, value] of Object.entries(options)) {
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined
    if (!rule) {
      throw invalidOption(`${owner} has no option ${JSON.stringify(name)}. It takes: ${Object.keys(rules).join(', ')}.`)
    }
    if (value !== undefined && !rule[1](value)) throw invalidOption(`Option "${name}" of ${owner} must be ${rule[0]}.`)
  }
}
