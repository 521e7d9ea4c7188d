import { isRecord, type KubeObject } from './objects.js'

/**
 * Marks an object that is only a part of the server's, which writing it back would erase. A spread copies a symbol,
 * and JSON and `Object.keys` do not show it. It is registered, since both module formats may be loaded.
 */
export const partialKey: unique symbol = Symbol.for('kubevigil.partial')

export interface PartialMark {
  /** The option that left something out. */
  readonly by: 'fields' | 'transform' | 'metadataOnly' | 'table'
  /** Whether `metadata.finalizers` is as the server has it. */
  readonly hasFinalizers?: boolean
  /** The real type of an object that says `PartialObjectMetadata`, where discovery has told it. */
  readonly type?: { readonly apiVersion: string; readonly kind: string }
}

type Markable = { [partialKey]?: PartialMark }

export function partialMarkOf(object: unknown): PartialMark | undefined {
  return (object as Markable | null | undefined)?.[partialKey]
}

/** What an object is, even where it says `PartialObjectMetadata`. */
export function typeOf(object: KubeObject): Pick<KubeObject, 'apiVersion' | 'kind'> {
  const type = partialMarkOf(object)?.type
  return type && object.kind === 'PartialObjectMetadata' ? type : object
}

/** Gives the value itself, or a copy of one that is frozen. */
export function markPartial<T>(value: T, mark: PartialMark | undefined): T {
  if (!mark || !isRecord(value) || partialMarkOf(value) === mark) return value
  if (Object.isExtensible(value)) {
    ;(value as Markable)[partialKey] = mark
    return value
  }
  // A copy of an instance would lack its private fields.
  return Object.getPrototypeOf(value) === Object.prototype ? Object.freeze({ ...value, [partialKey]: mark }) : value
}
