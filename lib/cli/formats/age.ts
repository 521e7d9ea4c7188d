const seconds = { s: 1, m: 60, h: 3600, d: 86_400, y: 365 * 86_400 }

type Unit = keyof typeof seconds

/** The units in which Kubernetes writes an age below each limit. */
const scales: [limit: number, large: Unit, small?: Unit][] = [
  [2 * seconds.m, 's'],
  [10 * seconds.m, 'm', 's'],
  [3 * seconds.h, 'm'],
  [8 * seconds.h, 'h', 'm'],
  [2 * seconds.d, 'h'],
  [8 * seconds.d, 'd', 'h'],
  [2 * seconds.y, 'd'],
  [8 * seconds.y, 'y', 'd'],
  [Infinity, 'y'],
]

export function ageOf(elapsedMs: number): string {
  const elapsed = Math.max(elapsedMs / 1000, 0)
  const [, large, small] = scales.find(([limit]) => elapsed < limit) ?? []
  if (!large) return '<unknown>'
  const rest = small && Math.floor((elapsed % seconds[large]) / seconds[small])
  return `${Math.floor(elapsed / seconds[large])}${large}${rest ? `${rest}${small}` : ''}`
}
