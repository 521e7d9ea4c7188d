import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, aCount, aDuration, aFunction, anObject, aSignal, aString, type Rule } from '../api/options.js'
import { isPathSegment } from '../api/paths.js'
import { isKnownNamespaced, type ResourceRef } from '../resource/reference.js'
import { aShard } from '../source/shard.js'

// The server answers a list in an impossible namespace, such as "a,b", with an empty one that would look synced.
const isNamespace = (value: unknown): boolean =>
  typeof value === 'string' && /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value)
const namespaceForm = 'a name of lower-case letters, digits and "-"'

const aNamespace: Rule = [`${namespaceForm}; leave it out for all namespaces`, isNamespace]

export const namespacesRule: Rule = [
  `${namespaceForm}, or a list of at least one; leave it out for all namespaces`,
  value => (Array.isArray(value) ? value.length > 0 && value.every(isNamespace) : isNamespace(value)),
]

export const selectRules = {
  name: ['a name that is not empty, "." or "..", and has no "/" or "%"', isPathSegment],
  labelSelector: aString,
  fieldSelector: aString,
  shard: aShard,
  metadataOnly: aBoolean,
  omitManagedFields: aBoolean,
  pageSize: aCount,
  idleTimeoutMs: aDuration,
  signal: aSignal,
} satisfies Record<string, Rule>

export const machineRules = {
  namespace: aNamespace,
  ...selectRules,
  startAttempts: ['a whole number above 0, or Infinity', value => value === Infinity || aCount[1](value)],
  resumeFrom: ['what checkpoint() returned (parse it first if it is JSON text)', anObject[1]],
  relistIntervalMs: aDuration,
  streamingList: aBoolean,
  onError: aFunction,
  onTransition: aFunction,
  clock: [
    'an object with now, wallTime, setTimer and random',
    value => isRecord(value) && ['now', 'wallTime', 'setTimer', 'random'].every(name => aFunction[1](value[name])),
  ],
} satisfies Record<string, Rule>

/** Marks the options of one namespace among several. A symbol survives a factory's `{ ...options }`. */
export const oneOfSeveral = Symbol.for('kubevigil.oneOfSeveral')

/** Carries the signal of `client.close()` to a machine in the same way. */
export const clientClosing = Symbol.for('kubevigil.clientClosing')

/** The signals that end a watch. */
export function signalsOf(options: { signal?: AbortSignal; [clientClosing]?: AbortSignal }): AbortSignal[] {
  return [options.signal, options[clientClosing]].filter(signal => signal !== undefined)
}

export function checkListener(listener: unknown): void {
  if (typeof listener !== 'function') throw invalidOption('onStatus() takes a function.')
}

export function needsNamespace(resource: string): Error {
  return invalidOption(`Option "name" needs "namespace" too, since ${resource} live in namespaces.`)
}

/** The mistakes of scope that show without asking the server. */
export function checkScope(ref: ResourceRef, options: { name?: string; namespace?: unknown }): void {
  if (ref.namespace !== undefined && options.namespace !== undefined && options.namespace !== ref.namespace) {
    throw invalidOption(`The path ${ref.label} already names a namespace. Leave out option "namespace".`)
  }
  if (options.name !== undefined && (options.namespace ?? ref.namespace) === undefined && isKnownNamespaced(ref)) {
    throw needsNamespace(ref.label)
  }
}
