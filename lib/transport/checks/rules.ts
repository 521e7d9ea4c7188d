/**
 * What a connection's checks ask, and what they conclude. No sockets, clocks or randomness.
 *
 * A check opens with one routine request: `/readyz`, or a consistent read of one resource. If that misses, it asks on
 * until it has a finding. One miss alone is never a verdict, and nor is a slow read: Priority and Fairness may hold it
 * in a queue. A read with `resourceVersion=0` queues alike but does not wait for the cache, which tells the two apart.
 *
 * `nextCheck` takes one check to its finding, `nextStanding` keeps what outlasts it, and `nextRoutine` opens the next.
 */
import { cacheWaitMs } from '../../api/consistent-read.js'
import type { VigilError } from '../../api/errors.js'
import { readCycleMs } from '../../api/transport.js'

/** `slow` is no answer by the deadline, and `error` is a bad one. `busy` is a 429, or says nothing of the server. */
export type Answer = 'pass' | Miss | 'busy' | 'refused' | 'shutdown'
type Miss = 'slow' | 'error'

/** `falseAlarm` is a miss of `/readyz` that a read has contradicted. */
export type Finding = 'nothing' | 'falseAlarm' | 'queued' | 'resourceFails' | 'serverFails'

export type Check =
  | { readonly is: 'reading' | 'askingReadyz' }
  | { readonly is: 'confirmingRead'; readonly read: Miss }
  | { readonly is: 'confirmingReadyz'; readonly readyz: Miss }
  /** A resource may have an etcd of its own, which makes `/readyz` slow too. So another resource is read. */
  | { readonly is: 'widening'; readonly read: Miss }
  /** The server is up. The read goes again, between two that show whether there is a queue. */
  | { readonly is: 'timingQueue' | 'rereading' | 'retimingQueue' }
  | { readonly is: 'over'; readonly finding: Finding }

export interface Situation {
  readonly hasReadyz: boolean
  /** How many resources can be read, the one in question included. */
  readonly resources: number
  /** What is already known to fail: the server, or the resource in question. */
  readonly failing?: 'server' | 'resource'
  /** How long ago a request was last found queued or throttled. */
  readonly queuedMsAgo: number
}

export interface Question {
  readonly asks: 'readyz' | 'read' | 'otherRead' | 'cachedRead'
  readonly timeoutMs: number
}

/** Just short of the cache's wait, so that an answer from the store cannot win a race with the deadline. */
export const checkTimeoutMs = cacheWaitMs - 100
/** A cached read that takes longer has been in a queue. */
export const promptMs = 500
/** Priority and Fairness rejects a request that it has held for 15 s. */
const longestQueueMs = 16_000
export const checkPeriodMs = 5000
const dialledPeriodMs = 15_000
const readGapMs = 100

export function isMiss(answer: Answer): answer is Miss {
  return answer === 'slow' || answer === 'error'
}

/** The later deadlines are short, which keeps the move from a bad replica within 15 s. */
export function questionOf({ is }: Check, { hasReadyz, resources }: Situation): Question {
  if (is === 'widening') return { asks: 'otherRead', timeoutMs: 1000 }
  if (is === 'rereading') return { asks: 'read', timeoutMs: 1500 }
  // With no `/readyz`, only silence that outlasts any queue shows that the server is gone.
  if (is.endsWith('Queue')) return { asks: 'cachedRead', timeoutMs: hasReadyz ? promptMs : longestQueueMs }
  const reads = is === 'reading' || (is === 'confirmingReadyz' && resources > 0)
  return { asks: reads ? 'read' : 'readyz', timeoutMs: checkTimeoutMs }
}

export function nextCheck(check: Check, answer: Answer, situation: Situation): Check {
  const { hasReadyz, resources, failing, queuedMsAgo } = situation
  const over = (finding: Finding): Check => ({ is: 'over', finding })
  const suspectResource = (read: Miss): Check =>
    failing ? over('nothing') : { is: read === 'slow' ? 'timingQueue' : 'rereading' }
  const bothMissed = (read: Miss, readyz: Miss): Check =>
    readyz === 'slow' && resources > 1 ? { is: 'widening', read } : over('serverFails')
  const resourceFails = over(hasReadyz || resources > 1 ? 'resourceFails' : 'serverFails')

  if (answer === 'busy') return over('queued')
  if (failing === 'server') return over('nothing')
  switch (check.is) {
    case 'reading':
      if (!isMiss(answer)) return over('nothing')
      return hasReadyz ? { is: 'confirmingRead', read: answer } : suspectResource(answer)
    case 'askingReadyz':
      return isMiss(answer) ? { is: 'confirmingReadyz', readyz: answer } : over('nothing')
    case 'confirmingRead':
      return isMiss(answer) ? bothMissed(check.read, answer) : suspectResource(check.read)
    case 'confirmingReadyz':
      if (isMiss(answer)) return bothMissed(answer, check.readyz)
      return over(answer === 'pass' && resources > 0 ? 'falseAlarm' : 'nothing')
    case 'widening':
      return isMiss(answer) ? over('serverFails') : suspectResource(check.read)
    case 'timingQueue':
      if (answer === 'slow') return hasReadyz ? over('queued') : resourceFails
      // A queue that comes and goes could otherwise pass for a lagging cache.
      return answer !== 'error' && queuedMsAgo < longestQueueMs ? over('nothing') : { is: 'rereading' }
    case 'rereading':
      if (answer === 'slow') return { is: 'retimingQueue' }
      return answer === 'error' ? resourceFails : over('nothing')
    case 'retimingQueue':
      return answer === 'slow' && hasReadyz ? over('queued') : resourceFails
    case 'over':
      return check
  }
}

/** What is known of a connection between checks. */
export interface Standing {
  /** Set while the server as a whole fails. */
  readonly failure?: VigilError
  readonly isShuttingDown: boolean
  /** The server is failing, or has queued or refused a request since a read last passed. */
  readonly isStrained: boolean
  /** In a row. At two, as after a refusal, `/readyz` is given up. */
  readonly falseAlarms: number
  readonly dialsInARow: number
  /** When the latest routine requests left. */
  readonly readAt: number
  readonly readyzAt: number
  readonly queuedAt: number
  readonly quietUntil: number
}

export type Fact =
  | { readonly type: 'opened'; readonly check: Check }
  | { readonly type: 'found'; readonly finding: Finding; readonly failure?: VigilError }
  | { readonly type: 'throttled'; readonly waitMs: number }
  | {
      readonly type: 'answered'
      readonly asks: Question['asks']
      readonly answer: Answer
      readonly costDial: boolean
      /** Whether any sound resource is left to read. */
      readonly canRead: boolean
    }

export function initialStanding(now: number): Standing {
  const times = { readAt: -Infinity, readyzAt: now, queuedAt: -Infinity, quietUntil: now }
  return { isShuttingDown: false, isStrained: false, falseAlarms: 0, dialsInARow: 0, ...times }
}

export function servesReadyz({ falseAlarms }: Pick<Standing, 'falseAlarms'>): boolean {
  return falseAlarms < 2
}

export function nextStanding(standing: Standing, fact: Fact, now: number): Standing {
  switch (fact.type) {
    case 'opened':
      return { ...standing, [fact.check.is === 'reading' ? 'readAt' : 'readyzAt']: now }
    case 'throttled':
      return { ...standing, quietUntil: Math.max(standing.quietUntil, now + fact.waitMs) }
    case 'found':
      if (fact.finding === 'falseAlarm') return { ...standing, falseAlarms: standing.falseAlarms + 1 }
      if (fact.finding === 'queued') return { ...standing, isStrained: true, queuedAt: now }
      return fact.finding === 'serverFails' ? { ...standing, isStrained: true, failure: fact.failure } : standing
    case 'answered': {
      const { asks, answer } = fact
      if (answer === 'busy' || isMiss(answer) || asks === 'cachedRead') return standing
      const next = { ...standing, dialsInARow: fact.costDial ? standing.dialsInARow + 1 : 0 }
      if (answer === 'shutdown') return { ...next, failure: undefined, isShuttingDown: true }
      if (answer === 'pass' && asks !== 'readyz') return { ...next, failure: undefined, isStrained: false }
      if (answer === 'pass') return { ...next, failure: undefined, isShuttingDown: false, falseAlarms: 0 }
      if (asks === 'readyz') next.falseAlarms = Infinity
      // With nothing left to ask, a failure could never be lifted.
      return servesReadyz(next) || fact.canRead ? next : { ...next, failure: undefined }
    }
  }
}

/**
 * One request in each period, with `/readyz` as every other. Reads that are due come on top, unless the server is
 * under strain. `readDueAt` is the earliest deadline of any resource, and undefined if none can be read.
 */
export function nextRoutine(standing: Standing, readDueAt: number | undefined): { check: Check; at: number } {
  const { readAt, readyzAt, quietUntil, isStrained, dialsInARow } = standing
  const periodMs = dialsInARow >= 2 ? dialledPeriodMs : checkPeriodMs
  const turnAt = Math.max(readAt, readyzAt) + periodMs
  const gapMs = isStrained ? periodMs * (servesReadyz(standing) ? 2 : 1) : readGapMs
  const read = readDueAt === undefined ? Infinity : Math.max(Math.min(readDueAt, turnAt), readAt + gapMs)
  const readyz = !servesReadyz(standing) ? Infinity : readDueAt === undefined ? turnAt : readyzAt + 2 * periodMs
  return {
    check: { is: readyz <= read ? 'askingReadyz' : 'reading' },
    at: Math.max(Math.min(read, readyz), quietUntil),
  }
}

/** How soon a resource is due again after a read. One that passed without a sample was late by our own fault. */
export function readAgainInMs(answer: Answer, hasSample: boolean, isFailing: boolean): number {
  if (answer === 'pass') return hasSample ? readCycleMs : checkPeriodMs
  return isFailing ? 2 * checkPeriodMs : readCycleMs
}
