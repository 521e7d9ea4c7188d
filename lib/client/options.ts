import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aCount, aText, checkOptions, type Rule } from '../api/options.js'

const clientRules: Record<string, Rule> = {
  transport: ['an object with a request() method', value => isRecord(value) && typeof value.request === 'function'],
  namespace: aText,
  maxConcurrentLists: aCount,
}

/** Connection options beside a supplied transport would be silently ignored, so they are refused. */
export function checkClientOptions(options: object, connectionRules: Readonly<Record<string, Rule>>): void {
  checkOptions('createClient', options, { ...connectionRules, ...clientRules })
  const given = Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : name))
  const ignored = given.includes('transport') && given.find(name => !Object.hasOwn(clientRules, name))
  if (ignored) throw invalidOption(`Option "${ignored}" has no effect beside "transport". Set it on the transport.`)
}
