import { UsageError } from './usage.js'

const unitMs: Record<string, number> = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 }
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|ms|s|m|h)/g

/** A duration as kubectl takes it, in milliseconds. */
export function readDuration(flag: string, text: string): number {
  const terms = text.replace(/^[-+]/, '')
  if (terms !== '0' && (terms === '' || terms.replace(term, '') !== '')) {
    throw new UsageError(`The flag ${flag} takes a duration with units, such as 30s or 1m30s, not "${text}".`)
  }
  const total = [...terms.matchAll(term)].reduce((sum, [, count, unit]) => sum + Number(count) * unitMs[unit!]!, 0)
  return text.startsWith('-') ? -total : total
}
