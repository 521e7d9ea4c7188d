import { invalidOption } from '../api/errors.js'
import { keyOf, splitKey } from '../api/objects.js'

type Filer = (object: unknown) => readonly string[]

class Index {
  readonly name: string
  readonly keysByValue = new Map<string, Set<string>>()
  // Remembered, since the caller's function might answer differently, or throw, when asked again.
  readonly #valuesByKey = new Map<string, readonly string[]>()
  readonly #valuesOf: Filer

  constructor(name: string, valuesOf: Filer) {
    this.name = name
    this.#valuesOf = valuesOf
  }

  set(key: string, object: unknown): void {
    const values = this.#valuesOf(object)
    this.delete(key)
    if (values.length > 0) this.#valuesByKey.set(key, values)
    for (const value of values) this.keysByValue.set(value, (this.keysByValue.get(value) ?? new Set<string>()).add(key))
  }

  delete(key: string): void {
    for (const value of this.#valuesByKey.get(key) ?? []) {
      const keys = this.keysByValue.get(value)
      if (keys?.delete(key) && keys.size === 0) this.keysByValue.delete(value)
    }
    this.#valuesByKey.delete(key)
  }
}

/** Objects by namespace and name, with named indexes. Cluster-scoped objects have the namespace ''. */
export class Store<Stored> {
  readonly #namespaces = new Map<string, Map<string, Stored>>()
  readonly #indexes: readonly Index[]

  constructor(filers: [name: string, valuesOf: Filer][]) {
    this.#indexes = filers.map(([name, valuesOf]) => new Index(name, valuesOf))
  }

  get(name: string, namespace = ''): Stored | undefined {
    return this.#namespaces.get(namespace)?.get(name)
  }

  /** Indexes read `indexed`. */
  set(name: string, namespace = '', object: Stored, indexed: unknown = object): void {
    let objects = this.#namespaces.get(namespace)
    if (!objects) this.#namespaces.set(namespace, (objects = new Map()))
    objects.set(name, object)
    for (const index of this.#indexes) index.set(keyOf(name, namespace), indexed)
  }

  delete(name: string, namespace = ''): void {
    const objects = this.#namespaces.get(namespace)
    objects?.delete(name)
    if (objects?.size === 0) this.#namespaces.delete(namespace)
    for (const index of this.#indexes) index.delete(keyOf(name, namespace))
  }

  *entries(): Generator<[key: string, object: Stored]> {
    for (const [namespace, objects] of this.#namespaces) {
      for (const [name, object] of objects) yield [keyOf(name, namespace), object]
    }
  }

  list(only?: string, matches?: (object: Stored, name: string, namespace: string) => boolean): Stored[] {
    const found: Stored[] = []
    for (const namespace of only === undefined ? this.#namespaces.keys() : [only]) {
      this.#namespaces.get(namespace)?.forEach((object, name) => {
        if (!matches || matches(object, name, namespace)) found.push(object)
      })
    }
    return found
  }

  byIndex(indexName: string, value: string): Stored[] {
    const index = this.#indexes.find(({ name }) => name === indexName)
    if (!index) {
      const known = this.#indexes.map(({ name }) => name).join(', ') || 'none'
      throw invalidOption(`The informer has no index ${JSON.stringify(indexName)}. Option "indexes" gave it: ${known}.`)
    }
    return [...(index.keysByValue.get(value) ?? [])]
      .map(splitKey)
      .map(({ name, namespace }) => this.get(name, namespace)!)
  }
}
