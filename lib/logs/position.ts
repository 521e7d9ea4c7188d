/**
 * A place in a container's log, which the API cannot name: `sinceTime` is in whole seconds, times repeat and go
 * backwards, and lines repeat too. Only the order in the file is stable. So a position is the first line that had the
 * latest time, the anchor, and a count of lines from there. A resumed read starts early, and skips that far.
 */
import { type Line, timeAt } from './lines.js'

export interface Position {
  /** The anchor's time. No line before it has a later one. */
  readonly time: string
  readonly fingerprint: number
  /** Lines passed, from the anchor on. */
  readonly count: number
  /** The earliest time among them and the anchor before, whose last piece could otherwise pass for this one. */
  readonly earliest: string
}

/** How far a resumed read has come towards a position. */
export interface Seek {
  /** Lines still to skip, once the anchor has been found. */
  readonly left?: number
  /** The read starts within a file, so its first line may be the rest of an earlier one, with a time of its own. */
  readonly mayBeFragment?: boolean
}

/** A line that is stamped this much earlier than one before it is still within a resumed read. */
export const overlapMs = 5000
export const fingerprintLength = 64

/** 32-bit FNV-1a of a line's start. */
function fingerprintOf(text: string): number {
  let hash = 0x811c9dc5
  const length = Math.min(text.length, fingerprintLength)
  for (let index = 0; index < length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193)
  return hash
}

export function anchorAt({ time, text }: Line, count: number, earliest = time): Position {
  return { time, fingerprint: fingerprintOf(text), count, earliest }
}

export function advance(position: Position | undefined, line: Line): Position {
  if (!position || line.time > position.time) return anchorAt(line, 1, position?.time)
  const earliest = line.time < position.earliest ? line.time : position.earliest
  return { ...position, count: position.count + 1, earliest }
}

/** Where a read must start to pass this position. */
export function resumeTime({ earliest }: Position): string {
  return timeAt(Math.floor((Date.parse(earliest) - overlapMs) / 1000) * 1000)
}

/** Whether the line lies before the position, and the seek that goes on; none once the position is reached. */
export function seekPast(position: Position, seek: Seek, line: Line): { skips: boolean; seek?: Seek } {
  const isAnchor =
    seek.left === undefined && line.time === position.time && fingerprintOf(line.text) === position.fingerprint
  const left = isAnchor ? position.count : seek.left
  if (left === 0) return { skips: false }
  // Rotation has taken the anchor away, or some of the lines after it.
  if (line.time > position.time && !seek.mayBeFragment) return { skips: false }
  return left === 1 ? { skips: true } : { skips: true, seek: { left: left && left - 1 } }
}
