import { Replica } from './replica.js'
import type { Item } from './store.js'
import { holderOf, namespace, scatter, settle, type World } from './world.js'

const childrenOf = ({ store }: World, { metadata }: Item): Item[] =>
  store.list('children').filter(child => child.metadata.ownerReferences![0]!.uid === metadata.uid)

/** Replicas of one operator come and go, while its objects change. */
export async function playOperator(world: World): Promise<void> {
  const { timeline, random, store, fail, count } = world
  store.listeners.add(({ plural, before, after }) => {
    const holder = after?.spec?.holderIdentity
    if (holder && holder !== before?.spec?.holderIdentity) count('takeovers')
    const twice = plural === 'children' && store.list('parents').find(parent => childrenOf(world, parent).length > 1)
    if (twice) fail('one child', `${twice.metadata.name} has two`)
  })

  const replicas = new Map<string, Replica>()
  const closings: Promise<void>[] = []
  let started = 0
  const start = (): void => {
    const identity = `replica-${++started}`
    replicas.set(identity, new Replica(world, identity, () => replace(identity, 'restart')))
  }
  const replace = (identity: string, how: string): void => {
    const replica = replicas.get(identity)
    if (!replica || replica.machine.isFrozen) return
    if (how === 'crash') replica.machine.freeze(Infinity, false)
    else closings.push(replica.close())
    replicas.delete(identity)
    start()
  }
  random.several(2, 3, start)

  scatter(world, random.between(0, 5), () => {
    const holder = holderOf(world) ?? ''
    const identity = replicas.has(holder) && random.chance(0.8) ? holder : random.pick([...replicas.keys()])
    const { machine, network } = replicas.get(identity)!
    const fault = random.pick(['freeze', 'suspend', 'partition', 'crash', 'restart', 'compaction'])
    const durationMs = random.between(1000, 30_000)
    count(`fault: ${fault}`)
    if (fault === 'compaction') store.compactedAt = store.revision
    else if (fault === 'partition') network.cutUntil = timeline.now + durationMs
    else if (fault === 'freeze' || fault === 'suspend') machine.freeze(durationMs, fault === 'suspend')
    else replace(identity, fault)
  })
  scatter(world, random.between(15, 30), () => {
    const name = `parent-${random.between(1, 6)}`
    const parent = store.get('parents', name) ?? { metadata: { name, namespace } }
    const [child] = childrenOf(world, parent)
    // A create that lands after its twin was deleted is a new object, and no client can prevent that.
    if (child && world.lateWrites === 0 && random.chance(0.5)) store.delete('children', child.metadata.name)
    else store.put('parents', { ...parent, spec: { wanted: (parent.spec?.wanted ?? 0) + random.between(0, 2) } })
  })

  await settle(world, 'convergence', () => {
    const isDone = (parent: Item): boolean =>
      childrenOf(world, parent).length === 1 && (parent.status?.reached ?? 0) === parent.spec!.wanted
    if (world.lateWrites > 0 || [...replicas.values()].some(({ machine }) => machine.isFrozen)) return 'faults go on'
    return JSON.stringify(store.list('parents').find(parent => !isDone(parent)))
  })
  await Promise.all([...closings, ...[...replicas.values()].map(replica => replica.close())])
}
