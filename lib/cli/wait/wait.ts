import type { Client, WatchEvent } from '../../index.js'
import { Follower } from '../follower.js'
import type { Format } from '../formats/format.js'
import type { Invocation } from '../invocation.js'
import { toJson } from '../json.js'
import { Notices } from '../output/notices.js'
import { Output } from '../output/output.js'
import { StatusLog } from '../output/status-log.js'
import { findTargets, type Target } from '../targets.js'
import { harmless, Screen, timeOfDay } from '../output/text.js'
import { Awaited } from './awaited.js'
import type { Goal } from './goal.js'

const maxObjectsNamed = 10

/** Resolves once the goal is met and stdout has been told, and otherwise throws. */
export async function waitForGoal(client: Client, goal: Goal, invocation: Invocation): Promise<void> {
  const { flags, resources, stdout, stop } = invocation
  const waits: { awaited: Awaited; follower: Follower }[] = []
  let timedOut: Error | undefined
  const giveUp = (): void => {
    timedOut ??= timeoutError(goal, waits)
    stop.abort()
  }
  const timer = goal.timeoutMs > 0 ? setTimeout(giveUp, goal.timeoutMs) : undefined
  const ending = new AbortController()
  let output: Output | undefined
  let isMet = false
  try {
    const targets = await findTargets(client, resources, flags)
    const format = formatOf(invocation, targets)
    const notices = new Notices(process.stderr, new Screen(process.stderr, process.env))
    output = new Output(stdout, format, () => {})
    const take = (awaited: Awaited, event: WatchEvent): undefined => {
      const row = awaited.take(event) && format.row(event, awaited.target)
      if (row) void output!.add(row)
      const all = waits.map(({ awaited }) => awaited)
      if (!all.every(({ isSynced }) => isSynced)) return
      const missing = goal.awaitsDeletion ? undefined : findMissing(all)
      if (missing && !goal.awaitsCreation) throw notFound(missing)
      isMet = !missing && all.every(({ isSettled }) => isSettled)
      if (isMet) ending.abort()
      else if (!timer) giveUp()
    }
    for (const target of targets) {
      const log = new StatusLog(notices, target, { ...invocation.audience, attended: false })
      const follower = new Follower(client, target, { ...invocation.watchOptions, signal: ending.signal }, log)
      waits.push({ awaited: new Awaited(target, goal), follower })
    }
    await Promise.all(waits.map(({ awaited, follower }) => follower.run(event => take(awaited, event))))
  } catch (error) {
    if (!stop.signal.aborted) throw error
  } finally {
    clearTimeout(timer)
    ending.abort()
    void output?.flush()
  }
  if (!isMet) throw timedOut ?? new Error(`Stopped while waiting for ${goal.text}.`)
  await invocation.whilePatient(output!.flush())
}

/** Each name must be there, and a selection must find something among its types. */
function findMissing(all: Awaited[]): Target | undefined {
  const foundAny = all.some(({ hasFoundAny }) => hasFoundAny)
  return all.find(({ target, hasFoundAny }) => !hasFoundAny && (target.name || !foundAny))?.target
}

function notFound({ key, name, namespace }: Target): Error {
  const where = namespace ? ` in ${[namespace].flat().join(', ')}` : ''
  const problem = name ? `${key} is not found${where}` : `No matching ${key} are found${where}`
  return new Error(`${problem}. To wait for ${name ? 'it' : 'one'} to appear, add --for=create.`)
}

function timeoutError(goal: Goal, waits: { awaited: Awaited; follower: Follower }[]): Error {
  const seen = waits.flatMap(({ awaited }) => awaited.lastSeen)
  const named = seen.slice(0, maxObjectsNamed)
  if (seen.length > named.length) named.push(`and ${seen.length - named.length} more`)
  const sentences = [`Timed out after ${goal.timeout} waiting for ${goal.text}.`]
  sentences.push(seen.length > 0 ? `Last seen: ${named.join('; ')}.` : 'The server has not answered.')
  const stale = waits.map(({ follower }) => follower.watch.status).find(({ staleSince }) => staleSince !== null)
  if (stale?.synced) sentences.push(`The view has been stale since ${timeOfDay(stale.staleSince!)}.`)
  if (stale?.lastError) sentences.push(stale.lastError.message)
  return new Error(sentences.join(' '))
}

/** As in kubectl, `-o` prints each object in place of the words. */
function formatOf({ flags, makeFormat, screen }: Invocation, targets: Target[]): Format {
  if (flags.output && flags.output !== 'json') return makeFormat(screen, targets)
  return {
    gatherMs: 0,
    row(event, { prefix }) {
      if (event.type === 'SYNCED') return undefined
      return [harmless(flags.output ? toJson(event.object) : `${prefix}/${event.object.metadata.name} condition met`)]
    },
    render: rows => `${rows.join('\n')}\n`,
  }
}
