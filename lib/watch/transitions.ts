// All of the machine's policy. No sockets, clocks or randomness: whatever varies arrives in the input.
import { maxAttempts, maxToldToWaitMs } from '../api/retry.js'
import { unguardedWatchMs } from '../api/transport.js'
import type { Ending, Failure, Input, Listing, News, State, Step, Streaks, Watching } from './state.js'
import type { MachineOptions, RelistCause } from './types.js'

const strikesBeforeRelist = 3
const routineExpiries = 2
const routineRelists = 3
// A proxy may hold a watch's headers until its first event.
const heldHeadersMs = 1000
// A 410 comes in a frame just after the 200, so the status alone does not show that a version was accepted.
const settleMs = 250
// Newer servers wait 3 s for their cache. A probe that takes longer is in a queue, or has met what the checks will find.
const probeWaitMs = 4750
// No server is restored and back in less.
const shortestOutageMs = 2000
// Every watch of the cluster learns of a restore at once.
const restoreSpreadMs = 1000
const moveWithinMs = 1500
const movesPerMinute = 2

const calm: Streaks = { network: 0, refusal: 0, relist: 0, strikes: 0, expiries: 0 }
const relisting: Listing = { phase: 'relisting' }

/** `saved` is where a checkpoint stands. */
export function initial(
  { startAttempts, streamingList, pollIntervalMs }: MachineOptions,
  saved: { version: string | null; everSynced: boolean },
): State {
  const resumeAt = pollIntervalMs ? null : saved.version
  return {
    place: resumeAt ? watchingFrom(resumeAt) : { phase: saved.everSynced ? 'relisting' : 'listing' },
    streaks: calm,
    polls: Boolean(pollIntervalMs),
    synced: false,
    attemptsLeft: startAttempts ?? maxAttempts,
    waitLeftMs: startAttempts ? 0 : maxToldToWaitMs,
    heldSync: resumeAt ? 'resume' : undefined,
    doubtful: Boolean(resumeAt),
    probeRefused: false,
    wanted: undefined,
    comparesContent: false,
    restored: false,
    pagedLists: streamingList ? 0 : Infinity,
    stalls: 0,
    movedAt: [],
  }
}

export function next(state: State, input: Input): Step {
  const { place } = state
  if (place.phase === 'stopped') return { state }
  switch (input.type) {
    case 'closed':
      return { state: { ...state, place: { phase: 'stopped' } }, cause: 'closed' }
    case 'wanted': {
      const later = place.phase === 'watching' ? endNow({ type: 'relist', cause: input.cause }) : undefined
      return { state: { ...state, wanted: input.cause }, later }
    }
    case 'woke':
      return place.phase === 'backoff' ? { state: { ...state, place: place.resume }, cause: 'woke' } : { state }
  }
  if (place.phase === 'backoff') return { state }
  return place.phase === 'watching' ? whileWatching(state, place, input) : whileListing(state, place, input)
}

/** Whether a 410 is still routine. Once it keeps coming, it is reported. */
export function isExpiryRoutine({ place, streaks }: State): boolean {
  return place.phase === 'watching' ? streaks.relist < routineRelists : streaks.expiries < routineExpiries
}

/** Whether silence on this watch request is routine. Before the sync it is a failure, or a start could last for ever. */
export function isIdleRoutine({ place, synced, polls, doubtful, heldSync }: State): boolean {
  if (place.phase !== 'watching' || polls) return false
  return synced || heldSync !== 'resume' || (place.stream !== 'asking' && !doubtful)
}

function whileListing(state: State, place: Listing, input: Input): Step {
  const { streaks } = state
  switch (input.type) {
    case 'listing':
      // A list that starts now is as good as the one that was wanted.
      return { state: { ...state, wanted: undefined, comparesContent: state.comparesContent || Boolean(state.wanted) } }
    case 'listed': {
      const watching = watchingFrom(input.resourceVersion)
      const after: State = {
        ...state,
        place: watching,
        streaks: { ...calm, relist: streaks.relist },
        heldSync: input.again ? 'relist' : 'initial',
        doubtful: false,
        comparesContent: false,
        restored: false,
        pagedLists: Math.max(0, state.pagedLists - 1),
      }
      if (state.polls) return { ...accept(after, watching), cause: 'listed' }
      return { state: after, cause: 'listed', later: { delayMs: heldHeadersMs, news: { type: 'syncDue' } } }
    }
    case 'unstreamable':
      // A stall may pass, so streaming is tried again, after twice as many lists each time.
      return { state: { ...state, pagedLists: input.stalled ? 2 ** state.stalls : Infinity, stalls: state.stalls + 1 } }
    case 'relist': {
      const expiries = streaks.expiries + Number(input.cause === 'expired')
      return { state: wait({ ...state, streaks: { ...streaks, expiries } }, 'refusal', place), cause: input.cause }
    }
    case 'failed': {
      const kind = input.cause === 'refused' || input.costly ? 'refusal' : 'network'
      const charged = charge({ ...state, comparesContent: state.comparesContent || input.relist === 'moved' }, input)
      return charged ? { state: wait(charged, kind, place), cause: input.cause } : giveUp(state)
    }
    default:
      return { state }
  }
}

function whileWatching(state: State, place: Watching, input: Input): Step {
  const at = (changes: Partial<Watching>): State => ({ ...state, place: { ...place, ...changes } })
  switch (input.type) {
    case 'asking': {
      if (state.wanted) return { state, later: endNow({ type: 'relist', cause: state.wanted }) }
      // An outage can pass unseen while a slow consumer or a backoff keeps us from asking.
      const mayHaveFailed = state.doubtful || input.unattendedMs > shortestOutageMs
      const suspects = mayHaveFailed || input.unproven
      const doubtful = suspects && place.resourceVersion !== '' && !state.polls
      // A server that refuses the watch is spared the probe. A proxy that holds the headers must not hold it back.
      const later = doubtful ? { delayMs: heldHeadersMs, news: { type: 'probeDue' } as const } : undefined
      return { state: { ...at({ trusted: place.trusted || !mayHaveFailed }), doubtful }, later }
    }
    case 'probeDue':
      return place.probe === 'unsent' && state.doubtful ? { state: at({ probe: 'sent' }), probe: 0 } : { state }
    case 'opened':
      if (!state.doubtful && place.probe === 'unsent') return accept(state, place)
      if (place.trusted)
        return { ...accept(state, { ...place, probe: 'sent' }), ...(place.probe === 'unsent' && { probe: 0 }) }
      return {
        ...next(at({ stream: 'open' }), { type: 'probeDue' }),
        later: { delayMs: settleMs, news: { type: 'settled' } },
      }
    case 'settled':
      if (place.stream !== 'open') return { state }
      if (place.probe === 'over') return accept(state, place)
      return { state: at({ stream: 'settled' }), later: { delayMs: probeWaitMs, news: { type: 'probeOverdue' } } }
    case 'probeOverdue':
      return accept(state, place)
    case 'heard':
      // Any frame shows that the server has reached our version, though not that it came there the same way.
      return accept({ ...state, doubtful: state.doubtful && Boolean(input.hasLandmarks) && !state.probeRefused }, place)
    case 'syncDue':
      return releaseSync(state)
    case 'probed':
      return probed(state, place, input)
    case 'draining':
      return draining(state, place, input)
    case 'polled':
      return accept({ ...state, streaks: calm }, place)
    case 'ended':
    case 'relist':
    case 'failed':
      return watchEnded(state, place, input)
    default:
      return { state }
  }
}

function probed(state: State, place: Watching, { outcome, jitter }: News & { type: 'probed' }): Step {
  const isSettled = outcome === 'passed' || outcome === 'rejected'
  if (!isSettled && outcome !== 'failed' && outcome !== 'refused') {
    const ending = { type: 'relist', cause: outcome } as const
    const restored = state.restored || outcome === 'future'
    return { state: { ...state, wanted: outcome, restored }, later: { delayMs: jitter * restoreSpreadMs, ending } }
  }
  // A restored server that is still starting may refuse the probe, and the chance is gone once it reaches our version.
  const asksAgain = !isSettled && state.doubtful
  const probeFailures = place.probeFailures + 1
  const after = { ...state, doubtful: asksAgain, probeRefused: outcome === 'refused' || outcome === 'rejected' }
  const now: Watching = { ...place, probe: 'over', probeFailures }
  const step = now.stream === 'settled' ? accept(after, now) : { state: { ...after, place: now } }
  return { ...step, probe: asksAgain ? probeFailures : undefined }
}

/** A new connection can be checked. But each move can draw another GOAWAY, so a watch that has moved often stays. */
function draining(state: State, place: Watching, { guarded, now, jitter }: News & { type: 'draining' }): Step {
  const movedAt = state.movedAt.filter(at => now - at < 60_000)
  const stays = movedAt.length >= movesPerMinute
  if (stays && guarded) return { state }
  const delayMs = jitter * moveWithinMs + (stays ? unguardedWatchMs - moveWithinMs : 0)
  return {
    state: { ...state, place: { ...place, unguarded: stays }, movedAt: [...movedAt, now + delayMs] },
    later: { delayMs, ending: { type: 'ended', cause: 'goaway' } },
  }
}

function watchEnded(before: State, place: Watching, input: Extract<Ending, { cause: string }>): Step {
  // A list is complete whatever became of the watch after it, unless that shows that there can be no watch at all.
  const holds = before.heldSync === 'resume' || (input.type === 'failed' && input.unwatchable && !before.synced)
  const { state: released, sync } = holds ? { state: before, sync: undefined } : releaseSync(before)
  const { resourceVersion = place.resourceVersion, lasted = false } = input.attempt ?? {}
  const advanced = resourceVersion !== place.resourceVersion
  // One event and then another 410 is not yet health: the next relist still waits a little.
  const progress = advanced ? { ...calm, relist: Math.min(before.streaks.relist, 1) } : before.streaks
  const { renewed = false, vouched = false } = input.type === 'ended' ? input : {}
  const doubtful = before.doubtful || input.type === 'failed' || (input.cause === 'idle' && !vouched)
  const state: State = { ...released, streaks: lasted ? calm : progress, doubtful }
  const resume = { ...watchingFrom(resourceVersion), trusted: renewed }
  const reconnect = (to: State): Step => ({ state: to, sync, cause: input.cause, countsAs: 'reconnects' })
  const relist = (to: State, cause: RelistCause): Step => {
    // After a restore, a new write can reuse an object's old version. After a move, all keep theirs in a new shape.
    const comparesContent = cause !== 'expired' && cause !== 'stuck'
    const restored = to.restored || cause === 'future'
    return { state: { ...to, comparesContent, restored, heldSync: undefined }, sync, cause, countsAs: 'relists' }
  }
  const strike = (from: State, strikes: number): Step =>
    strikes >= strikesBeforeRelist
      ? relist(relistSoon(from), 'stuck')
      : reconnect(wait({ ...from, streaks: { ...from.streaks, strikes } }, 'refusal', resume))

  if (input.type === 'relist') {
    const isAskedFor = input.cause === 'requested' || input.cause === 'interval'
    return relist(isAskedFor ? { ...state, place: relisting } : relistSoon(state), input.cause)
  }
  if (input.type === 'ended') {
    if (lasted || advanced || renewed || input.cause !== 'ended') return reconnect({ ...state, place: resume })
    return strike(state, state.streaks.strikes + 1)
  }
  const charged = charge(state, input)
  if (!charged) return giveUp(state)
  // Overload, refusals and network failures never lead to a relist, which would only add load.
  if (input.relist) return relist(wait(charged, 'refusal', relisting), input.relist)
  // However long the stream lasted first, the same frame will come again.
  if (input.poisoned && place.stream !== 'asking' && !advanced && !state.polls) {
    return strike(charged, before.streaks.strikes + 1)
  }
  if (input.cause === 'refused' || input.costly) return reconnect(wait(charged, 'refusal', resume))
  return reconnect(lasted || advanced ? { ...charged, place: resume } : wait(charged, 'network', resume))
}

function watchingFrom(resourceVersion: string): Watching {
  return {
    phase: 'watching',
    resourceVersion,
    stream: 'asking',
    probe: 'unsent',
    probeFailures: 0,
    trusted: false,
    unguarded: false,
  }
}

function endNow(ending: Ending): Step['later'] {
  return { delayMs: 0, ending }
}

function accept(state: State, place: Watching): Step {
  return releaseSync({ ...state, place: { ...place, stream: 'accepted' } })
}

function releaseSync(state: State): Step {
  return state.heldSync ? { state: { ...state, heldSync: undefined, synced: true }, sync: state.heldSync } : { state }
}

/** Counts a failure against the start. Undefined if that was the last. */
function charge(state: State, { hopeless, waitMs }: Failure): State | undefined {
  if (state.synced || state.attemptsLeft === Infinity) return state
  if (hopeless) return undefined
  if (waitMs && state.waitLeftMs > 0) return { ...state, waitLeftMs: state.waitLeftMs - waitMs }
  return state.attemptsLeft > 1 ? { ...state, attemptsLeft: state.attemptsLeft - 1 } : undefined
}

function giveUp(state: State): Step {
  return { state: { ...state, place: { phase: 'stopped' } }, cause: 'failed' }
}

function wait(state: State, kind: 'network' | 'refusal', resume: Listing | Watching): State {
  const attempt = state.streaks[kind] + 1
  return {
    ...state,
    place: { phase: 'backoff', kind, attempt, resume },
    streaks: { ...state.streaks, [kind]: attempt },
  }
}

/** At once the first time, and through a growing backoff when it repeats. */
function relistSoon(state: State): State {
  const attempt = state.streaks.relist
  const counted = { ...state, streaks: { ...calm, relist: attempt + 1 } }
  if (attempt === 0) return { ...counted, place: relisting }
  return { ...counted, place: { phase: 'backoff', kind: 'refusal', attempt, resume: relisting } }
}
