import { setTimeout as delay } from 'node:timers/promises'

/** Waits until `condition` gives something truthy, and returns that. The deadline only turns a hang into a message. */
export async function until(condition, what = String(condition), deadlineMs = 60_000) {
  const giveUpAt = performance.now() + deadlineMs
  for (;;) {
    const value = await condition()
    if (value) return value
    if (performance.now() > giveUpAt) throw new Error(`Never happened: ${what}`)
    await delay(5)
  }
}
