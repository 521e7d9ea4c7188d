import { invalidOption } from '../api/errors.js'
import type { AnyObject, KubeObject } from '../api/objects.js'
import { checkOptions, type Rule } from '../api/options.js'
import type { Transport } from '../api/transport.js'
import { defaultLimits } from '../api/limits.js'
import { parsedBy } from '../source/fields.js'
import { ListBudget } from '../source/list-budget.js'
import { representationOf } from '../source/collection.js'
import type { Parser } from '../wire/options.js'
import { openCheckpoint } from './events/checkpoint.js'
import { draftOf, seal } from './events/sealing.js'
import { WatchMachine } from './machine.js'
import { Member } from './merged/member.js'
import { SelectedNamespaces } from './merged/selected-namespaces.js'
import { MergedWatch } from './merged/merged-watch.js'
import { checkMachineOptions, checkSelection, listRules, machineRules } from './options.js'
import { parseResource, type Resource } from '../resource/reference.js'
import type { Checkpoint, ListOptions, MachineOptions, Owner, Watch } from './types.js'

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

export interface WatchOptions<T extends KubeObject = AnyObject>
  extends Omit<MachineOptions<T>, 'namespace' | 'owner'>, ListOptions<T> {
  /** A subclass of `WatchMachine`, or a factory that is called once per namespace. */
  machine?: MachineClass<T> | MachineFactory<T>
}

const aMachine: Rule = [
  'a subclass of WatchMachine, or a function that returns one',
  value => typeof value === 'function' && (isMachine(value.prototype) || !/^class\b/.test(String(value))),
]

export const watchRules = { ...machineRules, ...listRules, machine: aMachine }

// By shape and not by `instanceof`: a subclass may come from the other module format's copy.
const isMachine = (value: unknown): boolean => typeof (value as Watch | undefined)?.checkpoint === 'function'

/** @internal The key of an option that only the command gives: a `Parser` that leaves nothing out. */
export const wholeParser: unique symbol = Symbol()

/** @internal */
export function openWatch(
  transport: Transport,
  resource: Resource,
  options: WatchOptions & { [wholeParser]?: Parser },
  caller: Owner,
): Watch {
  checkOptions('a watch', options, watchRules)
  const ref = parseResource(resource)
  checkSelection(ref, options)
  const { machine = WatchMachine, namespace, namespaceSelector, [wholeParser]: parser, ...shared } = options
  const as = parser && { ...(representationOf(options) ?? parsedBy(parser, false)), parser }
  const owner = { as, ...caller }
  const build = (own: MachineOptions): WatchMachine => {
    const built = isMachine(machine.prototype)
      ? new (machine as MachineClass)(transport, resource, { ...shared, ...own })
      : (machine as MachineFactory)(transport, resource, { ...shared, ...own })
    if (!isMachine(built)) throw invalidOption(`Option "machine" must be ${aMachine[0]}.`)
    // Otherwise it would lack the selectors, or `fields`, or never hear that its client has closed.
    if (!own.owner!.draft)
      throw invalidOption('Option "machine" must hand on the options that it is given: { ...options }.')
    return built
  }
  if (typeof namespace !== 'object' && !namespaceSelector) return build({ namespace, owner })

  const { resumeFrom } = shared
  const names = namespaceSelector ? namespacesIn(resumeFrom) : [...new Set(namespace)]
  const scopes = resumeFrom && openCheckpoint(resumeFrom, shared, names)
  const isSeveral = names.length > 1 || namespaceSelector
  const budget = isSeveral ? new ListBudget((transport.limits ?? defaultLimits).maxListBufferBytes) : undefined
  const member = (name: string, isLate: boolean, saved?: Checkpoint): Member =>
    new Member(name, isLate, { ...owner, budget }, own =>
      // A namespace that joins often gets its rights a moment later.
      build({ namespace: name, resumeFrom: saved, owner: own, ...(isLate && { startAttempts: Infinity }) }),
    )
  const members = names.map((name, index) =>
    member(name, false, resumeFrom && seal(draftOf({ ...resumeFrom, scopes: [scopes![index]!] }))),
  )
  if (!namespaceSelector) return new MergedWatch(shared, members, transport.host)

  checkMachineOptions(ref, { ...shared, namespace: 'each' })
  const { clock, signal, onError, startAttempts, idleTimeoutMs, maxLagMs, pollIntervalMs } = shared
  const namespaces = new WatchMachine(transport, '/api/v1/namespaces', {
    ...{ clock, signal, onError, startAttempts, idleTimeoutMs, maxLagMs, pollIntervalMs },
    labelSelector: namespaceSelector,
    metadataOnly: true,
    owner: { closing: owner.closing, admission: owner.admission },
  })
  return new SelectedNamespaces(shared, namespaces, members, transport.host, member)
}

/** Whatever is wrong with the checkpoint is found when it is opened. */
function namespacesIn(checkpoint: Checkpoint | undefined): string[] {
  return Array.isArray(checkpoint?.scopes) ? checkpoint.scopes.flatMap(scope => scope?.namespace ?? []) : []
}
