/** Every object of the model has this one shape. */
export interface Item {
  apiVersion?: string
  kind?: string
  metadata: {
    name: string
    namespace: string
    generateName?: string
    uid?: string
    resourceVersion?: string
    generation?: number
    labels?: Record<string, string>
    ownerReferences?: { name: string; uid: string }[]
  }
  spec?: { wanted?: number; holderIdentity?: string }
  status?: { reached?: number; note?: number; of?: string }
  /** The store's revision at this state, in the clear, for the checks. */
  revision?: number
}

export interface Change {
  revision: number
  plural: string
  before?: Item
  after?: Item
}

export const types: Record<string, { group: string; kind: string }> = {
  parents: { group: 'example.com', kind: 'Parent' },
  children: { group: 'example.com', kind: 'Child' },
  notes: { group: 'example.com', kind: 'Note' },
  leases: { group: 'coordination.k8s.io', kind: 'Lease' },
}

/** The objects, all in one namespace, and every change ever made to them. */
export class Store {
  readonly changes: Change[] = []
  readonly listeners = new Set<(change: Change) => void>()
  compactedAt = 0
  readonly #objects = new Map<string, Item>()
  readonly #opaque: boolean

  constructor(opaque: boolean) {
    this.#opaque = opaque
  }

  get revision(): number {
    return this.changes.length + 1
  }

  versionOf(revision: number): string {
    return this.#opaque ? `v${[...String(revision)].reverse().join('')}` : String(revision)
  }

  revisionOf(version: string): number {
    return Number(this.#opaque ? [...version.slice(1)].reverse().join('') : version)
  }

  get(plural: string, name: string): Item | undefined {
    return this.#objects.get(`${plural}/${name}`)
  }

  list(plural: string): Item[] {
    return [...this.#objects].flatMap(([key, item]) => (key.startsWith(`${plural}/`) ? item : []))
  }

  put(plural: string, item: Item): Item {
    const { group, kind } = types[plural]!
    const before = this.get(plural, item.metadata.name)
    const revision = this.revision + 1
    const uid = before?.metadata.uid ?? `uid-${revision}`
    const generation = (before?.metadata.generation ?? 0) + Number(before?.spec?.wanted !== item.spec?.wanted)
    const metadata = { ...item.metadata, uid, generation, resourceVersion: this.versionOf(revision) }
    const after = { ...item, apiVersion: `${group}/v1`, kind, metadata, revision }
    this.#objects.set(`${plural}/${metadata.name}`, after)
    this.#record({ revision, plural, before, after })
    return after
  }

  delete(plural: string, name: string): void {
    const before = this.get(plural, name)
    if (this.#objects.delete(`${plural}/${name}`)) this.#record({ revision: this.revision + 1, plural, before })
  }

  #record(change: Change): void {
    this.changes.push(change)
    for (const listener of this.listeners) listener(change)
  }
}
