import { setTimeout as delay } from 'node:timers/promises'
import type { Relay } from '../../lib/testing/relay.js'
import type { Gateway } from '../cluster/gateway.js'
import { advanceRevision } from '../cluster/scene.js'
import type { Cluster } from '../cluster/types.js'
import { peerRestartMs, type Trial } from './trial.js'

export interface Target {
  cluster: Cluster
  trials: Trial[]
  gateway?: Gateway
  /** From 0 to 1, and different in each run. */
  phase: number
}

export interface Fault {
  title: string
  /** What the clients first connect to. By default, the first replica. */
  route?: 'gateway' | 'second replica'
  /** Runs cannot overlap, so they go one after another. */
  hitsWholeCluster?: boolean
  isAnonymous?: boolean
  /** For kubevigil, in place of its defaults. */
  options?: object
  /** Resolves to the moment from which recovery is timed. */
  strike(target: Target): Promise<number>
}

const each = (trials: Trial[], act: (trial: Trial) => unknown): Promise<unknown> => Promise.all(trials.map(act))

async function strikeAndMutate(trials: Trial[], strike: () => void): Promise<number> {
  const struckAt = performance.now()
  strike()
  await each(trials, ({ scene }) => scene.mutate())
  return struckAt
}

const strikeRelays = (trials: Trial[], act: (relay: Relay) => void): Promise<number> =>
  strikeAndMutate(trials, () => trials.forEach(({ scene }) => act(scene.relay)))

async function restoreRelays(trials: Trial[]): Promise<number> {
  await each(trials, ({ scene }) => scene.relay.restore())
  return performance.now()
}

/** With a healthy replica one dial away. */
function strikeRoute({ cluster, trials }: Target, strike: () => void): Promise<number> {
  for (const { scene } of trials) scene.redirect(cluster.port)
  return strikeAndMutate(trials, strike)
}

export const faults: Record<string, Fault> = {
  'black-hole': {
    title: 'The relay silently drops all bytes (from the fault)',
    strike: ({ trials }) => strikeRelays(trials, relay => relay.blackHole()),
  },
  reset: {
    title: 'The connection is reset (from the fault)',
    strike: ({ trials }) => strikeRelays(trials, relay => relay.reset()),
  },
  refused: {
    title: '20 to 25 s of refused connections (from the return)',
    async strike({ trials, phase }) {
      await Promise.all([strikeRelays(trials, relay => relay.refuse()), delay(20_000 + phase * peerRestartMs)])
      return restoreRelays(trials)
    },
  },
  expired: {
    title: 'The server restarts and history expires (from the return)',
    hitsWholeCluster: true,
    async strike({ trials, cluster, phase }) {
      await strikeRelays(trials, relay => relay.refuse())
      await cluster.expireHistory()
      await delay(phase * peerRestartMs)
      return restoreRelays(trials)
    },
  },
  restore: {
    title: 'etcd is restored from a snapshot (from /readyz)',
    hitsWholeCluster: true,
    async strike({ trials, cluster }) {
      const snapshot = cluster.snapshot()
      await advanceRevision(cluster)
      await each(trials, ({ scene }) => scene.mutate())
      await each(trials, trial => trial.caughtUpAt())
      await cluster.restore(snapshot)
      return performance.now()
    },
  },
  'lost-etcd': {
    title: 'The replica in use loses etcd (from the fault)',
    route: 'second replica',
    strike: target => strikeRoute(target, () => target.cluster.replicas[1].etcdRelay.cut()),
  },
  'lost-upstream': {
    title: 'The gateway loses its upstream (from the fault)',
    route: 'gateway',
    strike: target => strikeRoute(target, () => target.gateway!.freeze()),
  },
  'goaway-black-hole': {
    title: 'A black hole after GOAWAY, which every anonymous request draws (from the fault)',
    isAnonymous: true,
    strike: ({ trials }) => strikeRelays(trials, relay => relay.blackHole()),
  },
  'silent-stream': {
    title: "The watch's stream alone falls silent; kubevigil has maxLagMs: 10_000 (from the fault)",
    route: 'gateway',
    options: { maxLagMs: 10_000 },
    strike: ({ trials, gateway }) => strikeAndMutate(trials, () => gateway!.silenceStreams()),
  },
}
