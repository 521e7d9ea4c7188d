/** The time that a consumer spends on one event, as a promise, or undefined for none. All are quick once faults end. */
export function dawdle({ plan, random, timeline }, pace) {
  const delayMs = Math.min(paces[pace](random), plan.troubleMs - timeline.now)
  return delayMs > 0 ? timeline.sleep(delayMs) : undefined
}

const paces = {
  fast: () => 0,
  uneven: random => (random.chance(0.5) ? random.spread(1, 3000) : 0),
  slow: random => random.between(300, 950),
  stalling: random => (random.chance(0.08) ? random.spread(5000, 200_000) : 0),
}
