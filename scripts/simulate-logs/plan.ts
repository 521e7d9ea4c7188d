// What happens in one run, drawn from its seed before the client starts.
import { Random } from '../simulate/random.js'

export interface Piece {
  /** From the start of its life. */
  readonly atMs: number
  /** How much earlier than that it is stamped. */
  readonly backMs: number
  readonly text: string
}

export interface LifePlan {
  readonly pieces: Piece[]
  readonly lastsMs: number
  readonly exitCode: number
  readonly restartsAfterMs: number
}

export interface Plan {
  readonly lives: LifePlan[]
  /** Times are rounded down to this, so that many are equal. */
  readonly grainMs: number
  readonly maxBackMs: number
  readonly statusLagMs: number
  /** Kubelets differ in whether the rest of a line, whose start was not asked for, gets a timestamp. */
  readonly stampsFragments: boolean
  readonly guarded: boolean
  readonly cutChance: number
  /** In place of chance: the one request to cut cleanly, and after how many bytes. */
  readonly cut?: { request: number; bytes: number }
  readonly outages: { fromMs: number; toMs: number }[]
  readonly rotatesEveryMs?: number
  readonly deletedAtMs?: number
  /** For each event: that the consumer pauses, and that it starts anew from a checkpoint. */
  readonly pauseChance: number
  readonly resumeChance: number
  /** Whether the node keeps every line for long enough, so that there must be no gap. */
  readonly isLossless: boolean
}

const words = ['', 'a', 'a', 'é€😀', '2030-01-01T00:00:00.000000000Z like a stamp', 'unable to retrieve container logs']

function planLife(random: Random, life: number, lines: number, maxBackMs: number, isBrief: boolean): LifePlan {
  const pieces: Piece[] = []
  let atMs = 0
  const add = (text: string): unknown =>
    pieces.push({ atMs, backMs: random.chance(0.3) ? random.between(0, maxBackMs) : 0, text })
  for (let line = 0; line < lines; line++) {
    if (line > 0 && !isBrief) atMs += random.pick([0, 0, 0, 1, 300, 1500, 7000])
    const isSplit = random.chance(0.15)
    if (isSplit) add(`${life} split`)
    if (isSplit && !isBrief) atMs += random.pick([0, 1, 8000])
    add(`${isSplit ? ' rest' : life}${random.pick(words)}\n`)
  }
  if (random.chance(0.3)) add(`${life} unfinished`)
  // A life that follows another keeps its log until it exits.
  const lastsMs = atMs + (isBrief ? 20 : 40_000)
  return { pieces, lastsMs, exitCode: random.between(0, 3), restartsAfterMs: maxBackMs + random.between(1500, 6000) }
}

/** A `small` plan has no faults, and few enough bytes to cut at each. */
export function makePlan(seed: number, size: 'small' | 'any'): Plan {
  const random = new Random(seed, 0)
  const isSmall = size === 'small'
  const isLossless = isSmall || random.chance(0.5)
  const maxBackMs = random.pick([0, 5, 1500])
  const lives = Array.from({ length: random.between(1, isSmall ? 2 : 4) }, (_, life) =>
    planLife(random, life, random.between(1, isSmall ? 7 : 60), maxBackMs, !isLossless && random.chance(0.3)),
  )
  const totalMs = lives.reduce((sum, life) => sum + life.lastsMs + life.restartsAfterMs, 0)
  const outages = random.several(0, isSmall ? 0 : 2, () => {
    const fromMs = random.between(10_000, totalMs + 10_000)
    return { fromMs, toMs: fromMs + random.between(100, isLossless ? 8000 : 120_000) }
  })
  return {
    lives,
    grainMs: random.pick([1, 1, 100, 1000]),
    maxBackMs,
    statusLagMs: random.pick([5, 100, 600]),
    stampsFragments: random.chance(0.5),
    guarded: random.chance(0.7),
    cutChance: isSmall ? 0 : random.pick([0, 0.2, 0.5]),
    outages,
    rotatesEveryMs: !isLossless && random.chance(0.7) ? random.pick([10_000, 10_000, 30_000]) : undefined,
    deletedAtMs: !isLossless && random.chance(0.3) ? random.between(3000, totalMs + 3000) : undefined,
    pauseChance: isLossless ? 0 : random.pick([0, 0.05]),
    resumeChance: isSmall ? 0 : random.pick([0, 0.1]),
    isLossless,
  }
}
