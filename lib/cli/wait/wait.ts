import { orAbort } from '../../api/signals.js'
import type { Client, VigilError, WatchEvent, WatchOptions } from '../../index.js'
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
const pollIntervalMs = 1000

class TimedOut extends Error {}

/** Resolves once the goal is met and stdout has been told, and otherwise throws. */
export async function waitForGoal(client: Client, goal: Goal, invocation: Invocation): Promise<void> {
  const { flags, resources, stop } = invocation
  let wait: Wait | undefined
  const giveUp = (): void => stop.abort(timeoutError(goal, wait?.followers))
  const timer = goal.timeoutMs > 0 ? setTimeout(giveUp, goal.timeoutMs) : undefined
  try {
    const targets = await findTargets(client, resources, flags)
    wait = new Wait(client, goal, invocation, targets, await formatOf(invocation, targets))
    await orAbort(wait.met, stop.signal)
  } catch (error) {
    if (!stop.signal.aborted) throw error
    throw stop.signal.reason instanceof TimedOut ? stop.signal.reason : new Error(`Stopped waiting for ${goal.text}.`)
  } finally {
    clearTimeout(timer)
    if (wait) await invocation.whilePatient(wait.close())
  }
}

/** The watches of one `--for`. */
class Wait {
  readonly met: Promise<void>
  readonly followers = new Map<Awaited, Follower>()
  readonly #client: Client
  readonly #goal: Goal
  readonly #invocation: Invocation
  readonly #format: Format
  readonly #output: Output
  readonly #notices = new Notices(process.stderr, new Screen(process.stderr, process.env))
  readonly #asked: Awaited[]
  #resolve!: () => void
  #reject!: (error: unknown) => void

  constructor(client: Client, goal: Goal, invocation: Invocation, targets: Target[], format: Format) {
    this.#client = client
    this.#goal = goal
    this.#invocation = invocation
    this.#format = format
    this.#output = new Output(invocation.stdout, this.#format, () => {})
    this.met = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
    this.#asked = targets.map(target => new Awaited(target, goal))
    for (const awaited of this.#asked) this.#follow(awaited, invocation.watchOptions)
  }

  /** Resolves to whether stdout has taken what was printed. */
  close(): Promise<boolean> {
    for (const { watch } of this.followers.values()) void watch.close()
    return this.#output.flush()
  }

  #follow(awaited: Awaited, options: WatchOptions): void {
    const log = new StatusLog(this.#notices, awaited.target, { ...this.#invocation.audience, attended: false })
    const follower = new Follower(this.#client, awaited.target, options, log)
    this.followers.set(awaited, follower)
    const { labelSelector, fieldSelector, resumeFrom, ...unselected } = options
    const take = (event: WatchEvent): undefined => {
      // A watch with a selector also says DELETED of an object that has only stopped matching. Its name tells which.
      if (event.type === 'DELETED' && (labelSelector || fieldSelector) && awaited.release(event)) {
        const { name, namespace } = event.object.metadata
        const departed = new Awaited({ ...awaited.target, name, namespace }, this.#goal, event)
        return void this.#follow(departed, { ...unselected, startAttempts: Infinity })
      }
      const met = awaited.take(event)
      const row = met && this.#format.row(met, awaited.target)
      if (row) void this.#output.add(row)
      if (awaited.isSettled && !this.#asked.includes(awaited)) {
        this.followers.delete(awaited)
        void follower.watch.close()
      }
      this.#judge()
    }
    // A user who may list but not watch can still wait. The checkpoint keeps what has been printed from coming again.
    const pollInstead = (error: VigilError): void => {
      if (error.code !== 'VIGIL_FORBIDDEN' || options.pollIntervalMs) throw error
      this.#follow(awaited, { ...options, pollIntervalMs, resumeFrom: follower.watch.checkpoint() })
    }
    follower.run(take).catch(pollInstead).catch(this.#reject)
  }

  #judge(): void {
    const goal = this.#goal
    if (!this.#asked.every(({ isSynced }) => isSynced)) return
    const missing = goal.awaitsDeletion ? undefined : findMissing(this.#asked)
    if (missing && !goal.awaitsCreation) this.#reject(notFound(missing))
    else if (!missing && [...this.followers.keys()].every(({ isSettled }) => isSettled)) this.#resolve()
    else if (goal.timeoutMs === 0) this.#reject(timeoutError(goal, this.followers))
  }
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

function timeoutError(goal: Goal, followers = new Map<Awaited, Follower>()): Error {
  const seen = [...followers.keys()].flatMap(({ lastSeen }) => lastSeen)
  const named = seen.slice(0, maxObjectsNamed)
  if (seen.length > named.length) named.push(`and ${seen.length - named.length} more`)
  const sentences = [`Timed out after ${goal.timeout} waiting for ${goal.text}.`]
  sentences.push(seen.length > 0 ? `Last seen: ${named.join('; ')}.` : 'The server has not answered.')
  const stale = [...followers.values()].map(({ watch }) => watch.status).find(({ staleSince }) => staleSince !== null)
  if (stale?.synced) sentences.push(`The view has been stale since ${timeOfDay(stale.staleSince!)}.`)
  if (stale?.lastError) sentences.push(stale.lastError.message)
  return new TimedOut(sentences.join(' '))
}

/** As in kubectl, `-o` prints each object in place of the words. */
async function formatOf({ flags, makeFormat, screen }: Invocation, targets: Target[]): Promise<Format> {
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
