import { Random } from '../simulate/random.js'

export const kinds = ['healthy', 'strained', 'replaced', 'outage'] as const

export interface Spell {
  readonly atMs: number
  readonly forMs: number
}

/** A time in which requests are held for `leastMs` to `mostMs`, and that share of them is then refused with 429. */
export interface Strain extends Spell {
  readonly leastMs: number
  readonly mostMs: number
  readonly refusedShare: number
  /** As by a gateway's rate limit. Priority and Fairness exempts `/readyz`. */
  readonly refusesReadyz: boolean
  readonly retryAfterSeconds: number
}

export interface Plan {
  readonly seed: number
  readonly kind: (typeof kinds)[number]
  readonly resources: number
  readonly lastsMs: number
  readonly latencyMs: number
  /** If not, a quiet resource gets no bookmark, and no stream of it reaches the version of a read. */
  readonly readsFromCache: boolean
  readonly writes: readonly { readonly atMs: number; readonly resource: number }[]
  readonly strains: readonly Strain[]
  readonly replacement?: { readonly how: 'GOAWAY' | 'reset'; readonly everyMs: number }
  readonly outage?: Spell
}

/** Every fault and write is drawn here, so that a control run meets the same ones. */
export function planOf(seed: number): Plan {
  const random = new Random(seed, 0)
  const kind = kinds[seed % kinds.length]!
  const resources: number = random.pick([random.spread(1, 100), random.between(1, 100)])
  const lastsMs = 700_000
  const busy = random.between(1, resources)
  const writes = Array.from({ length: 300 }, () => ({
    atMs: random.between(5000, lastsMs - 60_000),
    resource: random.between(0, busy - 1),
  }))
  const strain = (): Strain => {
    const [leastMs, mostMs] = random.pick([
      [0, 0],
      [4000, 8000],
      [0, 15_000],
      [14_000, 15_000],
    ])
    return {
      atMs: random.between(5000, 400_000),
      forMs: random.pick([random.spread(5000, 100_000), random.between(100_000, 600_000)]),
      leastMs,
      mostMs,
      refusedShare: mostMs === 0 ? random.pick([1, 1, 0.5]) : random.pick([0, 0, 0.3]),
      refusesReadyz: mostMs === 0 && random.chance(0.5),
      retryAfterSeconds: random.pick([1, 1, 8, 32]),
    }
  }
  return {
    seed,
    kind,
    resources,
    lastsMs,
    latencyMs: random.spread(1, 50),
    readsFromCache: random.chance(0.5),
    writes: writes.sort((a, b) => a.atMs - b.atMs),
    strains: kind === 'strained' ? random.several(1, 3, strain) : [],
    ...(kind === 'replaced' && {
      replacement: { how: random.pick(['GOAWAY', 'reset']), everyMs: random.between(15_000, 60_000) },
    }),
    ...(kind === 'outage' && {
      outage: { atMs: random.between(5000, 150_000), forMs: random.between(130_000, 400_000) },
    }),
  }
}
