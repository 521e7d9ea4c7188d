/**
 * Decides whether a view is current, and when to seek proof of that. No sockets, clocks or randomness.
 *
 * `provenAt` is the latest moment up to which the consumer is known to have every change. There are three proofs:
 * - a whole list, for the moment when it was asked for;
 * - a stream that reaches the version that a consistent read gave, for the moment of that read;
 * - a short watch after such a read, which finds no event that the stream has not delivered.
 * A bookmark proves nothing by itself, since a replica that has lost etcd goes on sending them.
 *
 * The view is stale when something is known to hold changes back, or when `provenAt` is older than the bound.
 * `causesOf` lists every way.
 */
import { type CheckVerdict, longestBurstMs, readCycleMs, type StoreSample } from '../../api/transport.js'
import { compareVersions } from '../../api/versions.js'
import type { MachineOptions, StaleReason } from '../types.js'

export interface Freshness {
  readonly boundMs: number
  /** It has `maxLagMs`, so it needs proof from the start, and makes reads of its own. */
  readonly isStrict: boolean
  readonly startedAt: number
  /** `off` while nothing reads the store for this watch, so that no bound is given. */
  readonly verdict: CheckVerdict
  /** Ask `provenAt()`, which counts the `awaited` reads too. */
  readonly provenAt: number | undefined
  /** Reads whose versions the consumer has yet to reach, the oldest first. */
  readonly awaited: readonly StoreSample[]
  /** When the latest read was sent, or refused. */
  readonly readAt: number
  /** With no accepted stream: since when, and from when that counts. */
  readonly gap: { readonly since: number; readonly countsFrom: number } | undefined
  /** It outlasts a stream, since the next one has the same backlog to carry. */
  readonly linkBehindSince: number | null
  /** Tries in a row at a short watch that gave no proof, and when the next may be made. */
  readonly retry: { readonly failures: number; readonly at: number }
}

/** What changes with each event. It is an argument and no fact, so that a busy stream pays nothing. */
export interface Readings {
  readonly now: number
  readonly synced: boolean
  readonly deliveredVersion: string | null
  /** Since when events have been waiting for the consumer, or bytes for the reader. Else Infinity. */
  readonly heldSince: number
}

export type Fact =
  | { readonly type: 'listing' | 'accepted' }
  | { readonly type: 'listed' | 'matched'; readonly asOf: number }
  | { readonly type: 'read'; readonly sample: StoreSample }
  | { readonly type: 'verdict'; readonly verdict: CheckVerdict }
  | { readonly type: 'backlog'; readonly since: number | null }
  | { readonly type: 'unmatched'; readonly triedAt: number; readonly retryAfterMs?: number }
  | {
      readonly type: 'interrupted'
      /** For a routine reconnect: what the last one took. */
      readonly handshakeMs?: number
      /** For a stream that was found silent: since when it may have been, and whether its connection still answered. */
      readonly silence?: { readonly since: number; readonly wasAlive: boolean }
    }

/** A reconnect or a backlog shorter than this is part of normal running. */
export const graceMs = 1000
// Any longer, and a proxy was holding the headers.
const maxHandshakeMs = 2000
// Bookmarks come once a minute.
const longestQuietMs = 90_000
// From when a short watch is sent until the bound: time for it to wait in a queue.
const headroomMs = 20_000
const pollMarginMs = 15_000
const maxAwaited = 4
const noRetry = { failures: 0, at: -Infinity }

export function initialFreshness(
  { maxLagMs, pollIntervalMs, idleTimeoutMs = 0 }: MachineOptions,
  hasChecks: boolean,
  now: number,
): Freshness {
  const usualMs = Math.max(idleTimeoutMs, longestQuietMs) + 10_000 + headroomMs
  return {
    boundMs: maxLagMs ?? (pollIntervalMs ? 2 * pollIntervalMs + pollMarginMs : usualMs),
    isStrict: maxLagMs !== undefined,
    startedAt: now,
    verdict: hasChecks || maxLagMs || pollIntervalMs ? 'passing' : 'off',
    provenAt: undefined,
    awaited: [],
    readAt: -Infinity,
    gap: { since: now, countsFrom: now },
    linkBehindSince: null,
    retry: noRetry,
  }
}

export function nextFreshness(before: Freshness, fact: Fact, readings: Readings): Freshness {
  const { now } = readings
  const awaited = before.awaited.filter(sample => !hasReached(sample, readings))
  const state: Freshness = { ...before, provenAt: provenAt(before, readings), awaited }
  const prove = (asOf: number): Freshness =>
    state.verdict === 'off' ? state : { ...state, provenAt: Math.max(state.provenAt ?? asOf, asOf), retry: noRetry }
  switch (fact.type) {
    case 'listing':
      // A read from before a list may be from before a restore.
      return { ...state, awaited: [] }
    case 'listed':
      return { ...prove(fact.asOf), linkBehindSince: null }
    case 'matched':
      return prove(fact.asOf)
    case 'unmatched': {
      const { failures } = state.retry
      const backoffMs = Math.min(1000 * 4 ** failures, state.isStrict ? periodOf(state) : readCycleMs)
      const at = Math.max(fact.triedAt + backoffMs, now + (fact.retryAfterMs ?? 0))
      return { ...state, retry: { failures: failures + 1, at } }
    }
    case 'read': {
      // A new stream is given its connection's latest read, which may be an old one, or from before a refusal.
      if (fact.sample.sentAt <= state.readAt) return state
      const verdict = state.verdict === 'off' ? 'passing' : state.verdict
      return { ...state, verdict, readAt: fact.sample.sentAt, awaited: [...awaited, fact.sample].slice(-maxAwaited) }
    }
    case 'verdict':
      // Only a read shows that reads work again.
      if (state.verdict === 'off' && fact.verdict !== 'failing') return state
      if (fact.verdict !== 'off') return { ...state, verdict: fact.verdict }
      return { ...state, verdict: 'off', provenAt: undefined, awaited: [], readAt: now }
    case 'backlog':
      return { ...state, linkBehindSince: fact.since && Math.min(fact.since, state.linkBehindSince ?? Infinity) }
    case 'interrupted': {
      const { silence, handshakeMs } = fact
      // A connection that was alive says nothing of when its stream stopped.
      const blindSince = Math.min(silence?.since ?? now, (silence?.wasAlive ? state.provenAt : undefined) ?? now)
      const { server, link, unproven } = causesOf(state, readings)
      const since = state.gap?.since ?? Math.min(blindSince, server, link, unproven)
      if (handshakeMs === undefined) return { ...state, gap: { since, countsFrom: now }, retry: noRetry }
      const countsFrom = now + graceMs + Math.min(handshakeMs, maxHandshakeMs)
      return { ...state, gap: state.gap ?? { since, countsFrom } }
    }
    case 'accepted':
      return { ...state, gap: undefined }
  }
}

/** Undefined before the first proof, and while none can be had. */
export function provenAt(state: Freshness, readings: Readings): number | undefined {
  const reached = state.awaited.findLast(sample => hasReached(sample, readings))
  return reached ? Math.max(reached.sentAt, state.provenAt ?? -Infinity) : state.provenAt
}

/** For each reason, since when it has applied, or else Infinity. They are in the order in which `status` prefers them. */
export function causesOf(state: Freshness, readings: Readings): Record<StaleReason, number> {
  const { now, synced, heldSince } = readings
  const { gap, linkBehindSince, verdict, startedAt } = state
  const proof = provenAt(state, readings)
  const isUnproven = proof === undefined ? state.isStrict && verdict !== 'off' : now >= proof + state.boundMs
  return {
    syncing: synced ? Infinity : startedAt,
    disconnected: gap && now >= gap.countsFrom ? gap.since : Infinity,
    server: verdict === 'failing' ? (proof ?? startedAt) : Infinity,
    link: linkBehindSince !== null && now - linkBehindSince >= longestBurstMs ? linkBehindSince : Infinity,
    consumer: now - heldSince >= graceMs ? heldSince : Infinity,
    unproven: isUnproven ? (proof ?? startedAt) : Infinity,
  }
}

/** The first reason that applies, dated by the earliest. Undefined while the view is current. */
export function stalenessOf(state: Freshness, readings: Readings): { reason: StaleReason; since: number } | undefined {
  const causes = Object.entries(causesOf(state, readings)) as [StaleReason, number][]
  const [reason] = causes.find(([, since]) => since < Infinity) ?? []
  return reason && { reason, since: Math.min(...causes.map(([, since]) => since)) }
}

/** When to send a short watch, unless a version gives proof first. `jitter` spreads the watches of one client. */
export function proofDueAt(state: Freshness, readings: Readings, jitter: number): number {
  if (state.verdict === 'off') return Infinity
  const lastsMs = state.isStrict ? periodOf(state) : state.boundMs - headroomMs - jitter * 5000
  return Math.max((provenAt(state, readings) ?? -Infinity) + lastsMs, state.retry.at)
}

/** By when the transport should read the store. The deadline travels with the watch from connection to connection. */
export function readDueAt(state: Freshness, readings: Readings, hasSample: boolean): number {
  if (state.verdict === 'off' || state.isStrict) return Infinity
  const proof = provenAt(state, readings) ?? -Infinity
  if (hasSample) return state.readAt + readCycleMs
  // A short watch needs a read that was made on its own connection.
  return Math.min(Math.max(state.readAt, proof) + readCycleMs, proof + state.boundMs - headroomMs - 10_000)
}

function periodOf({ boundMs }: Freshness): number {
  return Math.min(boundMs * 0.4, readCycleMs)
}

function hasReached({ resourceVersion }: StoreSample, { deliveredVersion }: Readings): boolean {
  return compareVersions(deliveredVersion, resourceVersion)! >= 0
}
