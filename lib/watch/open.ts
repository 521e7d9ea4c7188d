import { invalidOption } from '../api/errors.js'
import type { AnyObject, KubeObject } from '../api/objects.js'
import { checkOptions, type Rule } from '../api/options.js'
import type { Transport } from '../api/transport.js'
import { openCheckpoint, sealCheckpoint } from './events/checkpoint.js'
import { WatchMachine } from './machine.js'
import { MergedWatch } from './merged/merged-watch.js'
import { clientClosing, machineRules, namespacesRule, oneOfSeveral } from './options.js'
import type { Resource } from '../resource/reference.js'
import type { MachineOptions, Watch } from './types.js'

export type MachineClass<T extends KubeObject = AnyObject> = new (
  transport: Transport,
  resource: Resource,
  options: MachineOptions,
) => WatchMachine<T> | WatchMachine

export type MachineFactory<T extends KubeObject = AnyObject> = (
  transport: Transport,
  resource: Resource,
  options: MachineOptions,
) => WatchMachine<T> | WatchMachine

export interface WatchOptions<T extends KubeObject = AnyObject> extends Omit<MachineOptions, 'namespace'> {
  /** Omitted means all; a list means several as one. */
  namespace?: string | readonly string[]
  /** A subclass of `WatchMachine`, or a factory that is called once per namespace. */
  machine?: MachineClass<T> | MachineFactory<T>
}

const aMachine: Rule = [
  'a subclass of WatchMachine, or a function that returns one',
  value => typeof value === 'function' && (isMachine(value.prototype) || !/^class\b/.test(String(value))),
]

export const watchRules = { ...machineRules, namespace: namespacesRule, machine: aMachine }

// By shape and not by `instanceof`: a subclass may come from the other module format's copy.
const isMachine = (value: unknown): boolean => typeof (value as Watch | undefined)?.checkpoint === 'function'

export function openWatch(
  transport: Transport,
  resource: Resource,
  options: WatchOptions,
  closing: AbortSignal,
): Watch {
  checkOptions('a watch', options, watchRules)
  const { machine = WatchMachine, namespace, ...shared } = { ...options, [clientClosing]: closing }
  const build = (own: MachineOptions): WatchMachine => {
    const built = isMachine(machine.prototype)
      ? new (machine as MachineClass)(transport, resource, own)
      : (machine as MachineFactory)(transport, resource, own)
    if (isMachine(built)) return built
    throw invalidOption(`Option "machine" must be ${aMachine[0]}.`)
  }
  if (typeof namespace !== 'object') return build({ ...shared, namespace })

  const names = [...new Set(namespace)]
  const { resumeFrom } = shared
  const scopes = resumeFrom && openCheckpoint(resumeFrom, shared, names)
  const members = names.map((name, index): [string, WatchMachine] => {
    const own = resumeFrom && sealCheckpoint({ ...resumeFrom, scopes: [scopes![index]!] })
    return [
      name,
      build({ ...shared, namespace: name, resumeFrom: own, ...(names.length > 1 && { [oneOfSeveral]: true }) }),
    ]
  })
  return new MergedWatch(new Map(members))
}
