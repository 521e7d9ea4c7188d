import { invalidOption } from '../api/errors.js'
import { checkOptions, type Rule } from '../api/options.js'
import type { Client } from '../client/client.js'
import { machineRules } from '../watch/options.js'

export const aClock = machineRules.clock

/** Checks the arguments that the functions of this entry point share. */
export function checkCall(
  owner: string,
  client: Client,
  options: unknown,
  rules: Readonly<Record<string, Rule>>,
  required: string,
): void {
  if (typeof client?.informer !== 'function') {
    throw invalidOption(`The first argument of ${owner} must be a client. Did you await createClient()?`)
  }
  checkOptions(owner, options, rules)
  if ((options as Record<string, unknown>)[required] === undefined) {
    throw invalidOption(`${owner} needs the option "${required}".`)
  }
}
