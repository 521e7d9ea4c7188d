import type { Delivered } from '../../lib/api/objects.js'
import type { ReconcileContext } from '../../lib/controller/index.js'
import { Machine } from './machine.js'
import { Network } from './network.js'
import type { Item } from './store.js'
import { namespace, scatter, troubleMs, type World } from './world.js'

/** How an object's reconcile behaves, and how many it may draw after the last cause from outside, resyncs apart. */
const habits = [
  { name: 'steady', changesStatus: false, fails: false, most: 6 },
  { name: 'restless', changesStatus: true, fails: false, most: 100 },
  { name: 'failing', changesStatus: true, fails: true, most: 30 },
  { name: 'stubborn', changesStatus: false, fails: true, most: 30 },
] as const

/** Long enough for a watch to recover from the last fault. */
const calmMs = 50_000
const busyNames = ['busy-1', 'busy-2', 'busy-3']

/** One controller whose reconciles fail, write status and lose their object, with or without a filter and resyncs. */
export async function playPacing(world: World): Promise<void> {
  const { library, timeline, random, store, fail, count } = world
  const isFiltered = random.chance(0.5)
  const resyncMs = random.pick([undefined, 20_000])
  const objects = new Map(
    [...habits, ...habits].map((habit, index) => {
      const log = { habit, reconciles: 0, causedAt: 0, reconciledAt: 0, saw: '' }
      return [`${habit.name}-${index}`, log]
    }),
  )
  const stateOf = ({ metadata, spec }: Item): string => `${metadata.uid} at ${spec?.wanted}`

  function noteCause(name: string): void {
    Object.assign(objects.get(name) ?? {}, { reconciles: 0, causedAt: timeline.now })
  }

  function change(name: string): void {
    noteCause(name)
    if (objects.has(name) && random.chance(0.3)) {
      count('replacements')
      store.delete('parents', name)
    }
    const before = store.get('parents', name) ?? { metadata: { name, namespace } }
    store.put('parents', { ...before, spec: { wanted: (before.spec?.wanted ?? 0) + 1 } })
  }

  async function reconcile(parent: Delivered<Item>, context: ReconcileContext): Promise<void> {
    const { name, uid } = parent.metadata
    const log = objects.get(name)
    await new Promise<void>(resolve => machine.after(log ? random.spread(1, 100) : 300, resolve))
    if (!log) return
    const { habit } = log
    count(`reconciles: ${habit.name}`)
    Object.assign(log, { reconciles: log.reconciles + 1, reconciledAt: timeline.now, saw: stateOf(parent) })
    const most = isFiltered && !habit.fails ? habits[0].most : habit.most
    if (log.reconciles > most + Math.ceil((timeline.now - log.causedAt) / (resyncMs ?? Infinity))) {
      fail('bound', `${name} has had ${log.reconciles} reconciles with no cause from outside`)
    }
    const isMeddled = timeline.now < troubleMs && random.chance(0.2)
    if (isMeddled) change(name)
    const status = { of: uid, note: habit.changesStatus ? random.next() : 0 }
    await context.resource('parents').patch(parent.metadata, { status }, { subresource: 'status' })
    if (habit.fails) throw new Error('a failure of its own')
  }

  store.listeners.add(({ after }) => {
    if (after?.status && after.status.of !== after.metadata.uid) {
      fail('right object', `${after.metadata.name} was given the status of its predecessor`)
    }
  })
  for (const name of objects.keys()) change(name)
  scatter(world, random.between(5, 20), () => change(random.pick([...objects.keys()])))

  const machine = new Machine(world)
  // A write with no answer cannot be told from another writer's.
  const transport = new Network(world, machine, (_, fault) => fault && [...objects.keys()].forEach(noteCause))
  const client = await library.createClient({ transport, namespace })
  const running = library.controller<Item>(client, 'parents', {
    namespace,
    clock: machine,
    resyncMs,
    filter: isFiltered ? library.generationChanged : undefined,
    // After the longer one, a change that did not end the backoff is too late.
    backoff: { baseDelayMs: random.pick([5, 500_000]) },
    onError: error => error.fatal && fail('fatal error', error.message),
    reconcile,
  })

  await timeline.sleep(troubleMs + calmMs)
  for (const [name, { saw }] of objects) {
    const state = stateOf(store.get('parents', name)!)
    if (saw !== state) fail('no missed change', `${name} is ${state}, and its last reconcile saw ${saw}`)
  }

  if (resyncMs) {
    const since = timeline.now + resyncMs / 2
    for (; timeline.now < since + 3 * resyncMs; await timeline.sleep(250)) busyNames.forEach(change)
    for (const [name, { reconciledAt }] of objects) {
      if (reconciledAt < since) fail('no starving', `${name} has missed three resyncs behind busy objects`)
    }
  }
  await running.close()
  await client.close()
}
