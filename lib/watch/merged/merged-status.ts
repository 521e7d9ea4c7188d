import type { WatchPhase } from '../../api/errors.js'
import type { WatchStatus } from '../types.js'

const worstFirst: readonly WatchPhase[] = ['stopped', 'backoff', 'listing', 'relisting', 'watching']

/** Several namespaces as one: counts add up, and for the rest the worst one speaks. */
export function mergeStatus(namespaces: Record<string, WatchStatus>): WatchStatus {
  const all = Object.values(namespaces)
  const total = (count: (status: WatchStatus) => number): number => all.reduce((sum, each) => sum + count(each), 0)
  const totals = <Cause extends string>(
    counts: (status: WatchStatus) => Record<Cause, number>,
  ): Record<Cause, number> => {
    const causes = Object.keys(counts(all[0]!)) as Cause[]
    const sums = causes.map(cause => [cause, total(each => counts(each)[cause])])
    return Object.freeze(Object.fromEntries(sums) as Record<Cause, number>)
  }
  const finite = (value: number): number | null => (Number.isFinite(value) ? value : null)
  const errors = all.flatMap(each => each.lastError ?? []).sort((a, b) => b.at - a.at)
  return Object.freeze({
    phase: worstFirst.find(phase => all.some(each => each.phase === phase))!,
    synced: all.every(each => each.synced),
    staleSince: finite(Math.min(...all.map(each => each.staleSince ?? Infinity))),
    staleBoundMs: Math.max(...all.map(each => each.staleBoundMs)),
    silentMs: finite(Math.max(...all.map(each => each.silentMs ?? Infinity))),
    lastError: errors[0] ?? null,
    objects: total(each => each.objects),
    events: total(each => each.events),
    bytes: total(each => each.bytes),
    reconnects: totals(each => each.reconnects),
    relists: totals(each => each.relists),
    namespaces: Object.freeze(namespaces),
  })
}
