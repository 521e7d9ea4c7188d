import type { Client, Informer, Written } from '../../lib/core.js'
import { Machine } from './machine.js'
import { Network } from './network.js'
import type { Change, Item } from './store.js'
import { namespace, scatter, settle, type World } from './world.js'

const isShown = (item: Item | undefined): boolean => !!item?.metadata.labels?.shown

/** Makes, changes, hides and deletes a few notes, and holds `informer.seen` to its word on each write. */
export async function playReader(world: World): Promise<void> {
  const { library, random, store } = world
  const machine = new Machine(world)
  const client = await library.createClient({ transport: new Network(world, machine) })
  const reader = new Reader(world, client, machine)
  scatter(world, random.between(10, 40), () => reader.write())
  scatter(world, random.between(0, 10), () => (store.compactedAt = store.revision))
  await settle(world, 'seen never', () => (reader.waiting > 0 ? `${reader.waiting} calls still wait` : undefined))
  await client.close()
}

class Reader {
  waiting = 0
  readonly #world: World
  readonly #informer: Informer<Item>
  /** For each name, the revision that the cache was said to have reached. It may never show an older one. */
  readonly #promised = new Map<string, number>()

  constructor(world: World, client: Client, clock: Machine) {
    this.#world = world
    const options = { namespace, labelSelector: 'shown', clock, startAttempts: Infinity, onError() {} }
    this.#informer = client.informer<Item>('notes', options)
    this.#informer.on('*', event => {
      if (event.type !== 'ADDED' && event.type !== 'MODIFIED') return
      const { revision, metadata } = event.object
      const promised = this.#promised.get(metadata.name) ?? 0
      if (revision! < promised)
        world.fail('seen too early', `${metadata.name} went back to ${revision} from ${promised}`)
    })
  }

  write(): void {
    const { store, random, timeline } = this.#world
    const name = `note-${random.between(1, 3)}`
    if (store.get('notes', name) && random.chance(0.25)) store.delete('notes', name)
    else store.put('notes', { metadata: { name, namespace, labels: random.chance(0.7) ? { shown: 'yes' } : {} } })
    const change = store.changes.at(-1)!
    this.waiting++
    timeline.after(random.spread(1, 10_000), () => void this.#check(name, change))
  }

  async #check(name: string, { revision, before, after }: Change): Promise<void> {
    const { store, random, fail, count } = this.#world
    const byKey = random.chance(0.2)
    const deletion = { gone: true, metadata: { name, namespace, uid: before?.metadata.uid } }
    await this.#informer.seen((byKey ? { name, namespace } : (after ?? deletion)) as Written)
    this.waiting--
    count('writes seen')

    const cached = this.#informer.get(name)
    const history = store.changes.filter(each => (each.after ?? each.before)!.metadata.name === name)
    const wasHiddenSince = history.some(each => each.revision >= revision && !isShown(each.after))
    if (cached ? cached.revision! < revision : !wasHiddenSince) {
      fail('seen too early', `${name} was written at ${revision}, and the cache has ${cached?.revision ?? 'nothing'}`)
    }
    // With no version, absence proves less: it may be from before the object came, or came back.
    const uid = before?.metadata.uid
    const onceLeft = history.some(
      each => each.after?.metadata.uid === uid && isShown(each.before) && !isShown(each.after),
    )
    if (!cached && (byKey || (!after && onceLeft))) return
    this.#promised.set(name, Math.max(this.#promised.get(name) ?? 0, revision))
  }
}
