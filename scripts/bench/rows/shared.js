// A row measures some jobs and answers the targets that their figures are held to.
import { podCount } from '../real-server.js'

export const peers = ['client-node', 'fluent']

export const sixFields = [
  'metadata.labels',
  'metadata.ownerReferences',
  'spec.nodeName',
  'spec.containers.image',
  'status.phase',
  'status.podIP',
]

export const syncJob = (client, more) => ({ work: 'sync', client, resource: 'pods', count: podCount, ...more })
export const watchJob = (options, more) => syncJob('kubevigil', { options, ...more })
export const informerJob = (options, more) => watchJob(options, { informer: true, ...more })
export const packedJob = (options, more) => informerJob({ packed: true, ...options }, { unsubscribed: true, ...more })
export const peerJobs = more =>
  Object.fromEntries(peers.map(peer => [peer, syncJob(peer, { informer: true, ...more })]))

export const valuesOf = (rounds, figure) => rounds.map(figures => figures[figure])
export const divide = (tops, bottoms) => tops.map((top, round) => top / bottoms[round])

/** One ratio a round, against whichever of `others` did best in that round. */
export function ratios(results, figure, label, others, best = Math.min) {
  const bests = results[label].map((_, round) => best(...others.map(other => results[other][round][figure])))
  return divide(valuesOf(results[label], figure), bests)
}

export async function using(starting, use) {
  const resource = await starting
  try {
    return await use(resource)
  } finally {
    await resource.close()
  }
}

/** For slow rows, and those with no ratio to judge. */
export const fewRounds = { maxRounds: 3 }
