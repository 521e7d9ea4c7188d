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

/** The path of another build's dist/esm/index.js, such as a release's. */
export const baseline = process.env.KUBEVIGIL_BASELINE

/** The jobs, each followed by the same job with the baseline if there is one. */
export function withBaseline(jobs) {
  const pairOf = ([label, job]) => [
    [label, job],
    ...(baseline ? [[`${label} (baseline)`, { ...job, library: baseline }]] : []),
  ]
  return Object.fromEntries(Object.entries(jobs).flatMap(pairOf))
}

/** A target for each job that the baseline has run too. */
export function againstBaseline(results, what, figure, limit) {
  return Object.keys(results)
    .filter(label => `${label} (baseline)` in results)
    .map(label => ({
      claim: `${label}: ${what} ÷ baseline`,
      values: ratios(results, figure, label, [`${label} (baseline)`]),
      ...limit,
    }))
}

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
