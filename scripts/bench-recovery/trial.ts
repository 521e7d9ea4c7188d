import { type ChildProcess, fork } from 'node:child_process'
import { until } from '../../spec/support/until.js'
import { type createScene, stateOf } from '../cluster/scene.js'
import { modernNode } from '../cluster/tools.js'
import type { Cluster } from '../cluster/types.js'

export type Scene = Awaited<ReturnType<typeof createScene>>

export interface Client {
  name: string
  library: 'kubevigil' | 'client-node' | 'fluent'
  restartDelayMs?: number
}

/** Totals since the follower's start. Only kubevigil tells of `alarms`, `dials` and `moves`. */
export type Tally = Record<'at' | 'cpuMs' | 'lists' | 'events' | 'errors' | 'alarms' | 'dials' | 'moves', number>

interface Report {
  type?: string
  metadata?: { name: string; uid: string }
  tally?: Tally
}

// client-node renews a watch after 30 s of silence, and that is how it leaves a dead connection.
export const peerCycleMs = 30_000
export const peerRestartMs = 5000
export const patienceMs = peerCycleMs + 10_000

// client-node's informer halts on an error. Its example starts it again after 5 s; an impatient user might wait 0.1 s.
export const clients: Client[] = [
  { name: 'kubevigil', library: 'kubevigil' },
  { name: 'client-node 2.0.2, restart after 5 s', library: 'client-node', restartDelayMs: peerRestartMs },
  { name: 'client-node 2.0.2, restart after 0.1 s', library: 'client-node', restartDelayMs: 100 },
  { name: 'kubernetes-fluent-client 3.11.11', library: 'fluent' },
]

/** One client, in a process of its own, following one scene. `watches` holds kubevigil's options for each watch. */
export class Trial {
  lists = 0
  sawRecreation = false
  readonly #view = new Map<string, string>()
  readonly #child: ChildProcess
  #changedAt = 0
  #onTally: (tally: Tally) => void = () => {}

  constructor(
    cluster: Cluster,
    readonly client: Client,
    readonly scene: Scene,
    { watches = [{}], isAnonymous = false }: { watches?: object[]; isAnonymous?: boolean } = {},
  ) {
    const clientOptions = { ...scene.clientOptions, ...(isAnonymous && { token: undefined }) }
    const KUBECONFIG = cluster.writeKubeconfig({ ...clientOptions, token: clientOptions.token ?? null })
    const options = { execPath: modernNode(), execArgv: [], env: { KUBECONFIG } }
    this.#child = fork(new URL('follower.js', import.meta.url), options)
    this.#child.on('message', report => this.#record(report as Report))
    this.#child.send({ ...client, clientOptions, namespace: scene.namespace, watches })
  }

  async proveLive(): Promise<void> {
    await until(() => this.lists > 0, `the first list of ${this.client.name}`, 120_000)
    await this.scene.change('kept', performance.now())
    if ((await this.caughtUpAt()) === Infinity) throw new Error(`${this.client.name} missed a change with no fault.`)
  }

  /** When the view came to equal the server's present state, or Infinity if it did not in time. */
  async caughtUpAt(): Promise<number> {
    const equalsServer = await this.scene.truth()
    const hasCaughtUp = await until(() => equalsServer(this.#view), 'catching up', patienceMs).catch(() => false)
    return hasCaughtUp ? this.#changedAt : Infinity
  }

  tally(): Promise<Tally> {
    this.#child.send('tally')
    return new Promise(resolve => (this.#onTally = resolve))
  }

  async close(): Promise<void> {
    this.#child.kill()
    await this.scene.relay.close()
  }

  #record({ type, metadata, tally }: Report): void {
    if (tally) return this.#onTally(tally)
    if (type === 'SYNCED') this.lists++
    if (!metadata?.name) return
    if (type !== 'DELETED') this.#view.set(metadata.name, stateOf({ metadata }))
    // kubernetes-fluent-client's relist reports a recreated object's deletion after its addition.
    else if (this.#view.get(metadata.name)?.startsWith(metadata.uid)) this.#view.delete(metadata.name)
    this.sawRecreation ||= type === 'DELETED' && metadata.name === 'recreated'
    this.#changedAt = performance.now()
  }
}
