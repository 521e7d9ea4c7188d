import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, aCount, aDuration, aFunction, anObject, aSignal, aString, aText, type Rule } from '../api/options.js'
import { isPathSegment } from '../api/paths.js'
import { isKnownNamespaced, type ResourceRef } from '../resource/reference.js'
import { needsNamespace } from '../source/collection.js'
import { checkPath, fieldsRule } from '../source/field-paths.js'
import { aShard } from '../source/shard.js'
import type { ListOptions, MachineOptions, WatchEvent } from './types.js'

// The server answers a list in an impossible namespace, such as "a,b", with an empty one that would look synced.
const isNamespace = (value: unknown): boolean =>
  typeof value === 'string' && /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value)
const namespaceForm = 'a name of lower-case letters, digits and "-"'

const aNamespace: Rule = [`${namespaceForm}; leave it out for all namespaces`, isNamespace]

const namespacesRule: Rule = [
  `${namespaceForm}, or a list of at least one; leave it out for all namespaces`,
  value => (Array.isArray(value) ? value.length > 0 && value.every(isNamespace) : isNamespace(value)),
]

const selectRules = {
  name: ['a name that is not empty, "." or "..", and has no "/" or "%"', isPathSegment],
  labelSelector: aString,
  fieldSelector: aString,
  shard: aShard,
  metadataOnly: aBoolean,
  omitManagedFields: aBoolean,
  fields: fieldsRule,
  table: aBoolean,
  pageSize: aCount,
  idleTimeoutMs: aDuration,
  signal: aSignal,
} satisfies Record<string, Rule>

export const listRules = { namespace: namespacesRule, namespaceSelector: aText, ...selectRules }

export const machineRules = {
  namespace: aNamespace,
  ...selectRules,
  startAttempts: ['a whole number above 0, or Infinity', value => value === Infinity || aCount[1](value)],
  resumeFrom: ['what checkpoint() returned (parse it first if it is JSON text)', anObject[1]],
  relistIntervalMs: aDuration,
  streamingList: aBoolean,
  pollIntervalMs: aDuration,
  maxLagMs: ['a number of milliseconds from 5000', value => aDuration[1](value) && (value as number) >= 5000],
  ack: ['"manual"', value => value === 'manual'],
  ackWindow: aCount,
  onError: aFunction,
  onTransition: aFunction,
  clock: [
    'an object with now, wallTime, setTimer and random',
    value => isRecord(value) && ['now', 'wallTime', 'setTimer', 'random'].every(name => aFunction[1](value[name])),
  ],
} satisfies Record<string, Rule>

/** Undefined unless events are acknowledged by hand. */
export function ackWindowOf({ ack, ackWindow = 1000 }: Pick<MachineOptions, 'ack' | 'ackWindow'>): number | undefined {
  return ack && ackWindow
}

export function checkMachineOptions(ref: ResourceRef, options: MachineOptions): void {
  const { pollIntervalMs = 0, maxLagMs = Infinity, streamingList, ack, ackWindow } = options
  checkSelection(ref, options)
  if (pollIntervalMs && streamingList)
    throw invalidOption('Option "pollIntervalMs" sends no watch, and "streamingList" is one.')
  if (pollIntervalMs >= maxLagMs) throw invalidOption('Option "maxLagMs" must be more than "pollIntervalMs".')
  if (ackWindow && !ack) throw invalidOption('Option "ackWindow" needs ack: "manual".')
}

/** An acknowledgement that matched nothing would leave its event unfinished, and stall the watch in silence. */
export function checkAck({ ack }: MachineOptions, event: WatchEvent, delivered?: WeakSet<WatchEvent>): void {
  if (!ack || (event?.type !== 'SYNCED' && !delivered?.has(event))) {
    throw invalidOption('ack() needs option ack: "manual", and the very event that the watch gave, not a copy.')
  }
}

export function checkListener(listener: unknown): void {
  if (typeof listener !== 'function') throw invalidOption('onStatus() takes a function.')
}

/** The mistakes of selection that show without asking the server. Every call that reads a collection asks here. */
export function checkSelection(ref: ResourceRef, options: ListOptions): void {
  const { name, namespace, namespaceSelector, fields, table, metadataOnly } = options
  if (ref.namespace !== undefined && namespace !== undefined && namespace !== ref.namespace) {
    throw invalidOption(`The path ${ref.label} already names a namespace. Leave out option "namespace".`)
  }
  const isScoped = (namespace ?? ref.namespace) !== undefined
  if (namespaceSelector && isScoped) {
    throw invalidOption('Option "namespaceSelector" chooses the namespaces. Name none beside it.')
  }
  if (name !== undefined && !isScoped && !namespaceSelector && isKnownNamespaced(ref)) throw needsNamespace(ref.label)
  if (table && (fields || metadataOnly)) {
    throw invalidOption(
      `Option "table" gives only metadata and cells. Leave out "${fields ? 'fields' : 'metadataOnly'}".`,
    )
  }
  for (const path of fields ?? []) checkPath(path, options)
}
