// Judges what one watch's `status` claimed against what its consumer really lacked. All times are on one clock.

export interface Span {
  from: number
  to: number
}

/** From a change's commit to its delivery. */
export interface Lag {
  at: number
  lagMs: number
}

export interface StatusSample {
  at: number
  staleSince: number | null
  lagBoundMs: number | null
}

// `staleSince` is read from the wall clock, in whole milliseconds.
const clockSlackMs = 20
// Listeners hear of an event's delivery a moment before the consumer's loop can report it.
const handoverMs = 50
// A consumer this far behind may be called stale, whatever the cause.
const noticeableLagMs = 1000

/** Samples that passed for fresh, or dated the staleness too late, while a change older than the bound was missing. */
export function falseFreshness(samples: StatusSample[], lags: Lag[]): StatusSample[] {
  return samples.filter(({ at, staleSince, lagBoundMs }) => {
    const missingSince = oldestMissing(lags, at + handoverMs)
    if (lagBoundMs === null || at - missingSince <= lagBoundMs + clockSlackMs) return false
    return staleSince === null || staleSince > missingSince + clockSlackMs
  })
}

/** The times of the alarms that were raised, or kept up, with no trouble to account for them. */
export function falseAlarms(alarms: number[], lags: Lag[], troubles: Span[]): number[] {
  const isTroubled = (at: number): boolean => troubles.some(({ from, to }) => at >= from && at <= to)
  const isBehind = (at: number): boolean => at - oldestMissing(lags, at) >= noticeableLagMs
  return alarms.filter(at => !isTroubled(at) && !isBehind(at))
}

function oldestMissing(lags: Lag[], time: number): number {
  return lags.find(({ at, lagMs }) => at + lagMs > time)?.at ?? Infinity
}
