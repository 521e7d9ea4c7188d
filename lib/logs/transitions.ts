/**
 * All policy for one container's log, as a pure function.
 *
 *   waiting → [locating] → opening → checking → reading → backoff, opening, waiting or done
 *
 * What always holds: a line is delivered once and in the file's order, and every line before `place.checkedTo` has
 * been delivered or lies within a GAP. The kubelet makes that hard in three ways:
 *
 * - No request names a life, so a stream is read only once a later look shows the same first line or the same status.
 * - Any rotation can drop lines, even in an unbroken stream. So the first line is checked, and a new one is a GAP.
 * - A cut looks like the end. So a life has ended only when two reads in a row end at the same byte.
 */
import type { VigilError } from '../api/errors.js'
import type { Query } from '../api/paths.js'
import { failureCause, isHopeless, maxAttempts, suggestDelayMs } from '../api/retry.js'
import { type Line, timeAt } from './lines.js'
import type { Life, Lives } from './lives.js'
import { advance, anchorAt, resumeTime, seekPast } from './position.js'
import type { Check, Context, Delivery, Input, Outcome, Place, Settings, State, Step, Stream } from './state.js'
import type { GapReason } from './types.js'

// Under the kubelet's 10 s between rotations, so that none passes unseen behind another.
const tickMs = 9000
const shortTickMs = 2000
// A quiet stream is replaced, since what lies behind the connection may have died: after 27 s, or with PING 5 minutes.
const maxQuietTicks = { unguarded: 3, guarded: 33 }
// The kubelet serves a new life a moment before the pod's status shows it.
const statusLagMs = 1000
const maxBackoffMs = 4000
// Nothing tells a container that was silent from one whose lines were rotated away, except how long it had.
const unseenMs = { short: 2000, long: 10_000 }

/** An outcome in the making. */
interface Turn extends Outcome, Context {
  state: State
}

type Reading = Extract<Step, { is: 'checking' | 'reading' }>

/** `start` is where a checkpoint left off, or how to start in a pod that was there at the call. The first input is `pod`. */
export function initialState(settings: Settings, lives: Lives, start?: Place | { tailLines?: number }): State {
  const { current } = lives
  const until = settings.follow ? undefined : { restartCount: current?.restartCount ?? -1 }
  const state: State = { settings, lives, step: { is: 'waiting' }, until, failures: 0, denials: 0 }
  if (start && 'life' in start) return { ...state, place: start }
  return start && current ? { ...state, place: placeAtStartOf(current, state), tailLines: start.tailLines } : state
}

export function next(state: State, input: Input, context: Context): Outcome {
  const turn: Turn = { ...context, state, deliveries: [], actions: [] }
  const { step } = state
  if (input.type === 'pod') onPod(turn, input.lives)
  else if (input.type === 'failed') onFailure(turn, input.error, input.of)
  else if (step.is === 'backoff') proceed(turn)
  else if (step.is === 'locating' && input.type === 'peeked') onLocated(turn, step.what, input.line)
  else if (step.is === 'opening' && input.type === 'opened') {
    const stream = { ...step.stream, guarded: input.guarded }
    set(turn, { step: { is: 'checking', stream, check: startCheck(turn, stream.previous) } })
  } else if (step.is === 'checking' || step.is === 'reading') {
    if (input.type === 'peeked') onHead(turn, step, input.line?.time ?? null)
    else if (input.type === 'podChecked') onPodChecked(turn, step)
    else if (input.type === 'lines') onLines(turn, step, input.lines)
    else if (input.type === 'ended') onEnd(turn, step.stream, input)
    else if (input.type === 'timer') onTick(turn, step, input.isHeld)
  }
  return { state: turn.state, deliveries: turn.deliveries, actions: turn.actions }
}

// Choosing what to read

function onPod(turn: Turn, lives: Lives): void {
  const { place, step, exit, lives: before } = turn.state
  const own = [lives.current, lives.previous].find(life => life && life.id === place?.life.id)
  set(turn, { lives, exit: own?.exit ?? exit })
  const isNews =
    lives.pod !== before.pod || lives.current?.id !== before.current?.id || turn.state.exit?.code !== exit?.code
  if (step.is === 'reading') {
    if (isNews && !servedAs(turn.state)) tick(turn, step.stream)
  } else if (step.is === 'waiting' || (step.is === 'backoff' && isNews) || isGone(lives)) proceed(turn)
}

/** Drops what is under way, and does whatever comes next. */
function proceed(turn: Turn): void {
  close(turn)
  for (;;) {
    const { place, lives } = turn.state
    if (!place || place.stage === 'ended' || place.stage === 'last') {
      if (chooseLife(turn)) continue
      if (lives.pod === 'vanished' && place?.stage === 'ended') gap(turn, 'deleted', null, { stage: 'last' })
      return set(turn, { step: { is: lives.pod === 'live' && turn.state.settings.follow ? 'waiting' : 'done' } })
    }
    const role = servedAs(turn.state)
    if (role) return request(turn, role === 'previous')
    const successor = [lives.previous, lives.current].find(life => life && isLater(life, place.life))
    // A kubelet that has just restarted may report no life at all for a moment.
    if (!successor && lives.pod === 'live' && turn.state.settings.follow) return set(turn, { step: { is: 'waiting' } })
    abandon(turn, successor ? 'restarted' : isGone(lives) ? 'deleted' : 'unavailable', successor)
  }
}

function chooseLife(turn: Turn): boolean {
  const { place, lives, until } = turn.state
  const life = [lives.previous, lives.current].find(each => each && (!place || isLater(each, place.life)))
  if (!life || (until && life.restartCount > until.restartCount)) return false
  const chosen = placeAtStartOf(life, turn.state)
  const skipsLives = life.restartCount > (place?.life.restartCount ?? -1) + 1
  if (skipsLives) gap(turn, 'restarted', endOfSecond(life.startedAt), chosen)
  set(turn, { place: chosen, exit: life.exit, lastEnd: undefined, emptyAt: undefined, failures: 0, denials: 0 })
  return true
}

function placeAtStartOf({ id, restartCount, startedAt }: Life, { place, settings }: State): Place {
  // If the status lagged by more than was allowed for, some of this life has been delivered as the one before.
  const position = place?.position && place.position.time >= startedAt ? place.position : undefined
  return {
    life: { id, restartCount, startedAt },
    stage: 'chosen',
    position,
    checkedTo: latest(startedAt, settings.since),
  }
}

function request(turn: Turn, previous: boolean): void {
  const { place, settings, tailLines, until, exit } = turn.state
  const { position } = place!
  const what = tailLines !== undefined && !position ? 'start' : until && !until.time && !exit ? 'end' : undefined
  if (what && turn.state.step.is !== 'locating') return locate(turn, what, previous)
  const from = position ? latest(resumeTime(position), settings.since) : settings.since
  const follows = settings.follow && !exit
  const query = { ...lifeQuery(previous), follow: follows || undefined, sinceTime: from && `${from.slice(0, 19)}Z` }
  turn.actions.push({ do: 'open', query })
  set(turn, {
    step: { is: 'opening', stream: { previous, follows, seek: position && {}, quietTicks: 0, checksOwed: 0 } },
  })
}

/** The server's own `tailLines` would leave no position to resume from, so it serves only to find one. */
function locate(turn: Turn, what: 'start' | 'end', previous: boolean): void {
  const tailLines = (what === 'start' && turn.state.tailLines) || 1
  turn.actions.push({ do: 'peek', query: { ...lifeQuery(previous), tailLines } })
  set(turn, { step: { is: 'locating', what } })
}

function onLocated(turn: Turn, what: 'start' | 'end', line: Line | null): void {
  const { tailLines, until, place, exit } = turn.state
  if (what === 'end') set(turn, { until: { ...until!, time: line?.time ?? place!.checkedTo } })
  else if (line) move(turn, { position: anchorAt(line, Number(tailLines === 0)), checkedTo: line.time })
  const role = servedAs(turn.state)
  if (!role) proceed(turn)
  else if (what === 'start' && until && !until.time && !exit) locate(turn, 'end', role === 'previous')
  else request(turn, role === 'previous')
}

// Checking which file and which life a stream is of

function startCheck(turn: Turn, previous: boolean): Check {
  const { position, checkedTo } = turn.state.place!
  turn.actions.push({ do: 'peek', query: lifeQuery(previous) })
  return { previous, reached: position?.earliest ?? checkedTo }
}

function onHead(turn: Turn, step: Reading, head: string | null): void {
  const { place, exit } = turn.state
  if (head && head === place!.head) {
    move(turn, { checkedTo: latest(place!.checkedTo, step.check!.reached) })
    return endCheck(turn, step, step.stream)
  }
  const mayHaveRestarted = exit ? !exit.isLast : place!.head !== undefined
  turn.actions.push({ do: 'checkPod', delayMs: mayHaveRestarted ? statusLagMs : 0 })
  set(turn, { step: { ...step, check: { ...step.check!, head, seenAt: timeAt(turn.now) } } })
}

function onPodChecked(turn: Turn, step: Reading): void {
  const { previous, head = null, seenAt } = step.check!
  if (servedAs(turn.state) !== (previous ? 'previous' : 'current')) {
    return step.is === 'reading' ? endCheck(turn, step, step.stream) : proceed(turn)
  }
  const { exit, tailLines } = turn.state
  const { head: known, checkedTo, position } = turn.state.place!
  const start = head ?? exit?.finishedAt ?? seenAt!
  const to = head ?? timeAt(Date.parse(start) + 1000)
  const after = { head, checkedTo: latest(checkedTo, start) }
  const unseenForMs = Date.parse(start) - Date.parse(latest(checkedTo, turn.state.emptyAt))
  const allowanceMs = allowanceFor(turn.state.place!, head)
  announce(turn)
  if (known) gap(turn, 'rotated', latest(to, position?.time), after)
  else if (tailLines === undefined && unseenForMs >= allowanceMs) gap(turn, 'unseen', to, after)
  else move(turn, after)
  set(turn, { tailLines: undefined, lastEnd: known ? undefined : turn.state.lastEnd })
  const isBehind = known && step.stream.follows && !(position && position.time >= to)
  endCheck(turn, step, { ...step.stream, behind: isBehind ? to : undefined })
}

/** How long a log may go unseen before it is taken to have been rotated meanwhile. */
function allowanceFor({ head: known, position }: Place, head: string | null): number {
  if (known === undefined) return head ? unseenMs.short : unseenMs.long
  if (!position) return unseenMs.long
  return head ? 0 : unseenMs.short
}

function endCheck(turn: Turn, step: Reading, given: Stream): void {
  let stream = given
  if (step.is === 'checking') {
    const { position, head } = turn.state.place!
    if (position && head && head < resumeTime(position)) stream = { ...stream, seek: { mayBeFragment: true } }
    turn.actions.push({ do: 'read' })
  }
  set(turn, { step: { is: 'reading', stream } })
  if (step.is === 'checking' || stream.behind) tick(turn, stream)
}

// Reading

function onLines(turn: Turn, step: Reading, lines: readonly Line[]): void {
  const { since } = turn.state.settings
  const { behind } = step.stream
  let { seek, hadNews, checksOwed } = step.stream
  let place = turn.state.place!
  for (const line of lines) {
    // A follower that lagged across rotations may go on to send the new file twice. A new request does not.
    if (behind && line.time >= behind && servedAs(turn.state)) {
      set(turn, { place, lastEnd: undefined })
      return proceed(turn)
    }
    const isWanted = !since || line.time >= since
    if (seek) {
      const result = isWanted ? seekPast(place.position!, seek, line) : { skips: true, seek: { left: seek.left } }
      seek = result.seek
      if (result.skips) continue
    }
    if (!isWanted) continue
    place = { ...place, position: advance(place.position, line), head: place.head ?? (behind ? null : line.time) }
    turn.deliveries.push({ event: lineEvent(turn.state.settings, line), place })
    hadNews = true
    checksOwed = 2
  }
  const progress = turn.deliveries.length > 0 && { failures: 0, denials: 0, lastEnd: undefined }
  set(turn, {
    place,
    ...progress,
    step: { ...step, stream: { ...step.stream, seek, hadNews, checksOwed, quietTicks: 0 } },
  })
}

function tick(turn: Turn, stream: Stream): void {
  turn.actions.push({ do: 'setTimer', delayMs: stream.behind || !servedAs(turn.state) ? shortTickMs : tickMs })
}

function onTick(turn: Turn, step: Reading, isHeld: boolean): void {
  const { guarded, behind, follows } = step.stream
  const role = servedAs(turn.state)
  const quietTicks = isHeld ? 0 : step.stream.quietTicks + 1
  // A follower that has missed a rotation stays at the end of the old file.
  const maxTicks = behind || !role ? 1 : maxQuietTicks[guarded && follows ? 'guarded' : 'unguarded']
  // A pod that has left the selector may write for ever.
  if (quietTicks > maxTicks || (isGone(turn.state.lives) && !isHeld)) return proceed(turn)
  const checks = role && follows && !behind && !step.check && (isHeld || step.stream.checksOwed > 0)
  const stream = { ...step.stream, quietTicks, checksOwed: Math.max(0, step.stream.checksOwed - Number(checks)) }
  set(turn, {
    failures: 0,
    step: { is: 'reading', stream, check: checks ? startCheck(turn, role === 'previous') : step.check },
  })
  tick(turn, stream)
}

function onEnd(turn: Turn, stream: Stream, { bytes, tail }: { bytes: number; tail?: Line }): void {
  const { place, exit, until, lastEnd, settings, failures } = turn.state
  // With `tailLines`, the position may be just before that last piece.
  const isShort = stream.seek && (!tail || seekPast(place!.position!, stream.seek, tail).skips)
  const end = isShort ? `short of the position, at ${bytes}` : `at the position, with ${JSON.stringify(tail)}`
  // A kubelet that keeps dying is likeliest to cut two reads alike before their first byte.
  const wasCutAtOnce = bytes === 0 && !!place!.head && !settings.since && failures < maxAttempts
  const isProven = !stream.follows && end === lastEnd && !wasCutAtOnce
  set(turn, { lastEnd: end })
  if (isProven && exit) {
    if (tail && !isShort && tail.time >= (settings.since ?? '')) {
      move(turn, { position: advance(place!.position, tail) })
      // With the exit in the same place, since no later read would find this line to skip it.
      turn.deliveries.push({ event: lineEvent(settings, tail), place: place! })
    }
    endLife(turn)
    return proceed(turn)
  }
  if (until && !exit && (isProven || (until.time && place!.position && place!.position.time > until.time))) {
    close(turn)
    return set(turn, { step: { is: 'done' } })
  }
  // Either the container has exited and its status will say so, or the stream was cut.
  if (stream.follows ? !exit && servedAs(turn.state) : lastEnd && !stream.hadNews) backOff(turn)
  else proceed(turn)
}

// Failing

function onFailure(turn: Turn, error: VigilError, of: 'stream' | 'peek'): void {
  const { step, exit, settings, failures } = turn.state
  if (step.is === 'reading' && of === 'peek') {
    turn.actions.push({ do: 'report', error })
    return set(turn, { step: { is: 'reading', stream: { ...step.stream, checksOwed: 2 } } })
  }
  // The kubelet says these of a log that is gone, but also while it starts.
  const isDenial = ['VIGIL_BAD_REQUEST', 'VIGIL_NOT_FOUND', 'VIGIL_BAD_RESPONSE'].includes(error.code)
  const denials = isDenial ? turn.state.denials + 1 : 0
  set(turn, { denials })
  if (!servedAs(turn.state)) return proceed(turn)
  if (exit && denials >= maxAttempts) {
    turn.actions.push({ do: 'report', error })
    abandon(turn, 'unavailable')
    return proceed(turn)
  }
  const isOutOfAttempts = !settings.follow && failures + 1 >= maxAttempts && !(exit && isDenial)
  if (isOutOfAttempts || (!isDenial && isHopeless(error) && !turn.hasWorked)) {
    close(turn)
    turn.actions.push({ do: 'fail', error })
    return set(turn, { step: { is: 'done' } })
  }
  // One denial is routine: the pod has changed, and its status is on the way.
  if (denials !== 1) turn.actions.push({ do: 'report', error })
  backOff(turn, error)
}

function backOff(turn: Turn, error?: VigilError): void {
  const failures = turn.state.failures + 1
  const kind = error && failureCause(error) === 'refused' ? 'refusal' : 'network'
  const delayMs = suggestDelayMs({ kind, attempt: failures }, error?.retryAfterMs, turn.maxRetryAfterMs, turn.jitter)
  close(turn)
  turn.actions.push({ do: 'setTimer', delayMs: error?.retryAfterMs ? delayMs : Math.min(delayMs, maxBackoffMs) })
  set(turn, { failures, step: { is: 'backoff' } })
}

/** Ends a life whose rest cannot be read. */
function abandon(turn: Turn, reason: GapReason, successor?: Life): void {
  const end = turn.state.exit?.finishedAt ?? successor?.startedAt
  announce(turn)
  gap(turn, reason, end ? endOfSecond(latest(end, turn.state.place!.position?.time)) : null, {})
  endLife(turn, reason === 'deleted' && !turn.state.exit)
}

// Events

function announce(turn: Turn): void {
  const { stage, life } = turn.state.place!
  if (stage !== 'chosen') return
  const event = {
    type: 'STARTED',
    ...turn.state.settings.source,
    time: life.startedAt,
    restartCount: life.restartCount,
  } as const
  turn.deliveries.push({ event, place: move(turn, { stage: 'started' }) })
}

function gap(turn: Turn, reason: GapReason, to: string | null, after: Partial<Place>): void {
  const from = turn.state.place?.checkedTo ?? null
  const event = { type: 'GAP', ...turn.state.settings.source, reason, from, to } as const
  turn.deliveries.push({ event, place: move(turn, after) })
}

function endLife(turn: Turn, isLast = turn.state.exit?.isLast): void {
  const { exit, settings } = turn.state
  const { life, checkedTo, position } = turn.state.place!
  const event = {
    type: 'ENDED',
    ...settings.source,
    exitCode: exit?.code ?? null,
    restartCount: life.restartCount,
  } as const
  const place = move(turn, { stage: isLast ? 'last' : 'ended', checkedTo: latest(checkedTo, position?.time) })
  turn.deliveries.push({ event, place })
  set(turn, { tailLines: undefined })
}

function lineEvent(
  { source: { namespace, pod, container } }: Settings,
  { time, text, truncated }: Line,
): Delivery['event'] {
  const event = { type: 'LINE', namespace, pod, container, time, text } as const
  return truncated ? { ...event, truncated } : event
}

// Small parts

function set(turn: Turn, changes: Partial<State>): void {
  turn.state = { ...turn.state, ...changes }
}

function move(turn: Turn, changes: Partial<Place>): Place {
  const place = { ...turn.state.place!, ...changes }
  set(turn, { place })
  return place
}

function close(turn: Turn): void {
  const { step, place } = turn.state
  // An open stream has shown that an empty file stayed so.
  if (step.is === 'reading' && step.stream.follows && place!.head === null && !step.stream.behind) {
    set(turn, { emptyAt: timeAt(turn.now) })
  }
  turn.actions.push({ do: 'close' })
  set(turn, { step: { is: 'waiting' } })
}

/** How to ask for the place's life, if the kubelet still serves it. */
function servedAs({ place, lives }: State): 'current' | 'previous' | undefined {
  return isGone(lives) ? undefined : (['current', 'previous'] as const).find(role => lives[role]?.id === place!.life.id)
}

const isGone = ({ pod }: Lives): boolean => pod === 'deleted' || pod === 'vanished'

// A node that has lost its records counts from 0 again.
const isLater = (life: Life, than: Place['life']): boolean =>
  life.id !== than.id && (life.restartCount > than.restartCount || life.startedAt > than.startedAt)

const lifeQuery = (previous: boolean): Query => ({ previous: previous || undefined })
const latest = (time: string, other = ''): string => (other > time ? other : time)
const endOfSecond = (time: string): string => timeAt(Date.parse(`${time.slice(0, 19)}Z`) + 1000)
