import type { Flags } from '../arguments.js'
import { readDuration } from '../duration.js'
import { UsageError } from '../usage.js'
import { type Condition, readCondition } from './conditions.js'

/** What `--for` and `--timeout` ask. */
export interface Goal {
  /** As it was typed. */
  text: string
  awaitsCreation: boolean
  awaitsDeletion: boolean
  /** All must hold at once. */
  conditions: Condition[]
  /** 0 looks once. */
  timeoutMs: number
  timeout: string
}

const weekMs = 7 * 86_400_000
const longestTimerMs = 2 ** 31 - 1

export function readGoal(flags: Flags): Goal | undefined {
  const { for: texts, timeout = '30s', output = 'name' } = flags
  if (!texts) {
    if (flags.timeout) throw new UsageError('The flag --timeout needs --for.')
    return undefined
  }
  const clash = (['checkpoint', 'watch-only'] as const).find(name => flags[name])
  if (clash) throw new UsageError(`The flag --for does not go with --${clash}.`)
  if (/^(columns|wide|table)$/.test(output)) throw new UsageError(`The flag --for does not go with -o ${output}.`)
  const has = (word: string): boolean => texts.some(text => text.toLowerCase() === word)
  if (has('delete') && texts.length > 1) throw new UsageError('--for=delete does not go with another --for.')
  const timeoutMs = readDuration('--timeout', timeout)
  return {
    text: texts.join(' and '),
    awaitsCreation: has('create'),
    awaitsDeletion: has('delete'),
    conditions: texts.filter(text => !/^(create|delete)$/i.test(text)).map(readCondition),
    timeoutMs: timeoutMs < 0 ? weekMs : Math.min(timeoutMs, longestTimerMs),
    timeout: timeoutMs < 0 ? 'a week' : timeout,
  }
}
