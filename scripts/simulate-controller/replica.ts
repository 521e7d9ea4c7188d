import type { Delivered } from '../../lib/api/objects.js'
import type { Controller, ReconcileContext, ReconcileResult } from '../../lib/controller/index.js'
import type { Client } from '../../lib/core.js'
import { Machine } from './machine.js'
import { Network } from './network.js'
import { type Request, routeOf } from './server.js'
import type { Item } from './store.js'
import { holderOf, namespace, troubleMs, type World } from './world.js'

const concurrency = 3

/**
 * One process of an operator that gives each parent one child, and counts `status.reached` up to `spec.wanted`.
 * Neither is safe on a cache that lacks the last write, or beside another leader.
 */
export class Replica {
  readonly machine: Machine
  readonly network: Network
  readonly #world: World
  readonly #identity: string
  readonly #restart: () => void
  readonly #reconciling = new Set<string>()
  readonly #started: Promise<[Client, Controller]>
  #controller: Controller | undefined

  constructor(world: World, identity: string, restart: () => void) {
    this.#world = world
    this.#restart = restart
    this.#identity = identity
    this.machine = new Machine(world)
    this.network = new Network(world, this.machine, (request, fault) => this.#onSend(request, fault))
    this.#started = this.#start()
  }

  async close(): Promise<void> {
    const [client, controller] = await this.#started
    await controller.close()
    await client.close()
    await this.#world.timeline.sleep(1)
    const { pendingTimers } = this.machine
    if (pendingTimers > 0) this.#world.fail('clean stop', `${this.#identity} left ${pendingTimers} timers`)
  }

  async #start(): Promise<[Client, Controller]> {
    const { library, random, fail } = this.#world
    const clock = this.machine
    const client = await library.createClient({ transport: this.network, namespace })
    // A warm informer that another controller keeps open may lag when this process is elected.
    if (random.chance(0.7)) library.controller(client, 'children', { namespace, clock, reconcile() {}, onError() {} })
    this.#controller = library.controller<Item>(client, 'parents', {
      namespace,
      clock,
      concurrency,
      owns: ['children'],
      leaderElection: { name: 'lock', identity: this.#identity },
      backoff: { maxDelayMs: 10_000 },
      onError: error => error.fatal && fail('fatal error', error.message),
      reconcile: (parent, context) => this.#checked(parent, context),
    })
    return [client, this.#controller]
  }

  /** Checks each write, and aims trouble at the moments when it does most harm. */
  #onSend(request: Request, fault: string | false): void {
    const { random, timeline } = this.#world
    const isLease = routeOf(request).plural === 'leases'
    const isWrite = (request.method ?? 'GET') !== 'GET'
    if (isWrite && !isLease) this.#checkLeads('wrote')
    if (timeline.now > troubleMs) return
    const holder = holderOf(this.#world)
    const isTakingOver = isLease && (isWrite ? holder !== this.#identity : !holder)
    if ((isTakingOver || (isWrite && !isLease && fault === 'throttled')) && random.chance(0.3)) {
      // Long enough for another to take over: after a write, once the Lease has run out.
      const durationMs = isWrite ? random.between(20_000, 30_000) : random.between(3000, 5000)
      timeline.after(isLease ? 0 : 300, () => this.machine.freeze(durationMs, false))
    }
    if (isWrite && !isLease && fault === 'late write' && random.chance(0.3)) timeline.after(0, this.#restart)
  }

  #checkLeads(did: string): void {
    const holder = holderOf(this.#world)
    if (holder !== this.#identity)
      this.#world.fail('one leader', `${this.#identity} ${did} while "${holder}" held the Lease`)
  }

  async #checked(parent: Delivered<Item>, context: ReconcileContext): Promise<ReconcileResult> {
    const { fail, count, store } = this.#world
    const { name, uid } = parent.metadata
    count('reconciles')
    this.#checkLeads('began a reconcile')
    if (this.#reconciling.has(name)) fail('one at a time', `${name} has two reconciles`)
    if (this.#reconciling.add(name).size > concurrency) fail('concurrency', `${this.#reconciling.size} at once`)
    if (this.#controller!.status.staleSince !== null) fail('stale cache', `${name} was reconciled from one`)
    const truth = store.get('parents', name)
    if (truth?.metadata.uid === uid && truth.status?.reached !== parent.status?.reached) {
      fail('own writes', `${name} had reached ${truth.status?.reached}, and its cache said ${parent.status?.reached}`)
    }
    try {
      await this.#reconcile(parent, context)
      // Too late to make up for a change that was missed.
      return { requeueAfterMs: 3_600_000 }
    } finally {
      this.#reconciling.delete(name)
    }
  }

  async #reconcile(parent: Delivered<Item>, context: ReconcileContext): Promise<void> {
    const { library, random, timeline } = this.#world
    const hasChild = context.owned('children').length > 0
    if (random.chance(0.5)) await new Promise<void>(resolve => this.machine.after(random.spread(1, 3000), resolve))
    if (timeline.now < troubleMs && random.chance(0.1)) throw new Error('a failure of its own')
    if (!hasChild) {
      const metadata = { namespace, generateName: 'child-', ownerReferences: [library.controllerReference(parent)] }
      await context.resource('children').create({ metadata })
    }
    const { reached = 0 } = parent.status ?? {}
    if (reached >= parent.spec!.wanted!) return
    await context
      .resource('parents')
      .patch(parent.metadata, { status: { reached: reached + 1 } }, { subresource: 'status' })
  }
}
