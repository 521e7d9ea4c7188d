import { randomBytes, randomUUID } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { Collection, type Item } from './collection.js'
import { copy, type Fields, isObject } from '../json.js'
import { Refusal } from '../refusal.js'
import { afterUpdate, type Ownership } from './ownership.js'
import { builtInResources, type Traits } from './built-in.js'
import { describeResource, type Resource } from './resources.js'
import type { ObjectInput, ResourceDefinition, TestServerOptions } from '../types.js'

/** The etcd of the embedded server: collections that share one revision counter. */
export class Store {
  readonly collections = new Set<Collection>()
  // Revision 0 would read as "any version".
  revision = 1
  onChange: (collection: Collection) => void = () => {}
  readonly #options: TestServerOptions
  // Kept beside the objects, which therefore show no `managedFields`.
  readonly #ownerships = new WeakMap<Item, Ownership>()

  constructor(options: TestServerOptions) {
    this.#options = options
    for (const definition of builtInResources) this.define(definition)
  }

  versionOf(revision = this.revision): string {
    if (this.#options.numericVersions) return String(revision)
    return `${String.fromCharCode(97 + ((revision * 11) % 26))}${revision}`
  }

  revisionOf(version: string): number {
    const revision = Number(version.replace(/^[a-z]/, ''))
    if (Number.isSafeInteger(revision) && this.versionOf(revision) === version) return revision
    throw new Refusal(400, `invalid resource version ${JSON.stringify(version)}`)
  }

  define(definition: ResourceDefinition & Traits): Collection {
    const resource = describeResource(definition)
    const collection =
      this.#search(`${resource.resource}.${resource.group}`) ??
      new Collection(resource, this.#options.historyLimit ?? 10_000)
    collection.resource = resource
    if (!this.collections.has(collection)) collection.forgetHistory(this.revision)
    this.collections.add(collection)
    return collection
  }

  /** By `plural` or `plural.group`. */
  collection(name: string): Collection {
    const found = this.#search(name)
    if (found) return found
    const known = [...this.collections].map(({ resource }) => resource.resource).join(', ')
    throw new Refusal(404, `The test server has no resource "${name}". Call addResource(), or use one of: ${known}.`)
  }

  find(collection: Collection, name: string, namespace?: string): Item | undefined {
    return collection.items.get(keyIn(collection, name, namespace))
  }

  get(collection: Collection, name: string, namespace?: string): Item {
    const item = this.find(collection, name, namespace)
    if (!item) throw new Refusal(404, `${collection.resource.resource} "${name}" not found`, { objectName: name })
    return item
  }

  ownershipOf(item: Item | undefined): Ownership {
    return (item && this.#ownerships.get(item)) ?? new Map()
  }

  checkNameIsFree(collection: Collection, { metadata: { name, namespace } }: Item): void {
    if (!this.find(collection, name, namespace)) return
    const message = `${collection.resource.resource} "${name}" already exists`
    throw new Refusal(409, message, { reason: 'AlreadyExists', objectName: name })
  }

  create(collection: Collection, input: ObjectInput): Item {
    const item = admit(collection, input)
    this.checkNameIsFree(collection, item)
    item.metadata.uid = randomUUID()
    item.metadata.creationTimestamp = timestamp()
    if (item.spec !== undefined) item.metadata.generation = 1
    return this.commit(collection, undefined, item)
  }

  update(collection: Collection, input: ObjectInput): Item {
    const item = admit(collection, input)
    const before = this.get(collection, item.metadata.name, item.metadata.namespace)
    const { uid, creationTimestamp, resourceVersion, generation = 0 } = before.metadata
    Object.assign(item.metadata, { uid, creationTimestamp, resourceVersion })
    const nextGeneration = Number(generation) + (isDeepStrictEqual(item.spec, before.spec) ? 0 : 1)
    if (nextGeneration > 0) item.metadata.generation = nextGeneration
    return this.commit(collection, before, item)
  }

  delete(collection: Collection, name: string, namespace?: string): Item {
    return this.commit(collection, this.get(collection, name, namespace), undefined)
  }

  compact(): void {
    // A real compaction is a write too, so even the latest version falls behind.
    this.revision++
    for (const collection of this.collections) collection.forgetHistory(this.revision)
  }

  /** Returns the function that restores it. */
  snapshot(): () => void {
    const { revision } = this
    const saved = new Map([...this.collections].map(collection => [collection, new Map(collection.items)]))
    return () => {
      this.revision = revision
      for (const collection of this.collections) collection.restore(saved.get(collection) ?? new Map(), revision)
    }
  }

  /** Stores `after`, or removes `before`. Only an apply gives `ownership`. */
  commit(collection: Collection, before: Item | undefined, after: Item | undefined, ownership?: Ownership): Item {
    const inherited = before && this.#ownerships.get(before)
    if (after && (ownership ?? inherited))
      this.#ownerships.set(after, ownership ?? afterUpdate(inherited!, before!, after))
    const version = this.versionOf(++this.revision)
    if (after) after.metadata.resourceVersion = version
    const item = after ?? atVersion(before!, version)
    const key = keyIn(collection, item.metadata.name, item.metadata.namespace)
    collection.apply({ revision: this.revision, version, key, before, after })
    this.onChange(collection)
    return item
  }

  #search(name: string): Collection | undefined {
    return [...this.collections].find(
      ({ resource: { resource, group } }) => name === resource || name === `${resource}.${group}`,
    )
  }
}

export function timestamp(): string {
  return `${new Date().toISOString().slice(0, 19)}Z`
}

export function atVersion(item: Item, resourceVersion: string): Item {
  return { ...item, metadata: { ...item.metadata, resourceVersion } }
}

function keyIn({ resource }: Collection, name: string, namespace?: string): string {
  return resource.namespaced ? `${namespace || 'default'}/${name}` : name
}

/** A private copy of the input, with its name checked and its namespace settled. */
export function admit({ resource }: Collection, input: ObjectInput): Item {
  if (!isObject(input) || !isObject(input.metadata)) throw new Refusal(422, 'an object with metadata is required')
  const item = withStringData(resource, copy(input) as Item)
  const { metadata } = item
  if (!metadata.name && metadata.generateName) metadata.name = metadata.generateName + randomBytes(4).toString('hex')
  if (resource.namespaced) checkName('namespace', (metadata.namespace ||= 'default'))
  else delete metadata.namespace
  checkName('name', metadata.name)
  delete item.apiVersion
  delete item.kind
  return item
}

/** A Secret's `stringData` is only a way to write its `data`. */
function withStringData<T extends Fields>({ kind, custom }: Resource, object: T): T {
  const { stringData, ...rest } = object
  if (custom || kind !== 'Secret' || stringData === undefined) return object
  const entries = Object.entries(stringData ?? {})
  if (entries.some(([, text]) => typeof text !== 'string')) throw new Refusal(400, 'stringData takes only strings')
  const encoded = entries.map(([key, text]) => [key, Buffer.from(text as string).toString('base64')])
  return (encoded[0] ? { ...rest, data: { ...(rest.data as Fields), ...Object.fromEntries(encoded) } } : rest) as T
}

function checkName(field: string, value: unknown): void {
  if (typeof value === 'string' && /^(?!\.\.?$)[^/%]+$/.test(value)) return
  throw new Refusal(422, `metadata.${field} is required, and may not be "." or ".." or hold "/" or "%"`)
}
