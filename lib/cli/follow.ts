import { sleep, systemClock } from '../api/clock.js'
import { orAbort } from '../api/signals.js'
import type { Client, WatchEvent } from '../index.js'
import { CheckpointFile } from './checkpoint/file.js'
import { type Saving, saveCheckpoints } from './checkpoint/saver.js'
import { Follower } from './follower.js'
import { ageOf } from './formats/age.js'
import type { Invocation } from './invocation.js'
import { Notices } from './output/notices.js'
import { Output } from './output/output.js'
import { StatusLog } from './output/status-log.js'
import { FileOutput } from './output/stdout.js'
import { findTargets, type Target } from './targets.js'
import { countOf, Screen, timeOfDay } from './output/text.js'

const progressIntervalMs = 250

/** Prints the targets' events until `stop` aborts or something fails. */
export async function follow(client: Client, invocation: Invocation): Promise<void> {
  const { flags, stdout, stop, audience } = invocation
  const { signal } = stop
  const targets = await findTargets(client, invocation.resources, flags)
  const format = await invocation.makeFormat(invocation.screen, targets)
  const notices = new Notices(process.stderr, new Screen(process.stderr, process.env))
  const outputFile = stdout instanceof FileOutput ? stdout : undefined
  if (outputFile) outputFile.needsNewLine = true
  const output = new Output(stdout, format, () => notices.clearProgress())
  notices.beforeLine = () => void output.flush()

  const file = flags.checkpoint === undefined ? undefined : new CheckpointFile(flags.checkpoint)
  const saved = await file?.load(targets.map(({ key }) => key))
  const followers = targets.map(target => {
    const options = { ...invocation.watchOptions, table: format.needsTable, resumeFrom: saved?.[target.key], signal }
    return new Follower(client, target, options, new StatusLog(notices, target, audience))
  })

  function print(event: WatchEvent, target: Target): Promise<unknown> | undefined {
    const row = format.row(event, target)
    const isHidden = flags['watch-only'] && event.type === 'ADDED' && event.initial
    const room = row && !isHidden ? output.add(row) : undefined
    return room && orAbort(room, signal).catch(() => {})
  }

  const flush = (): Promise<boolean> => invocation.whilePatient(output.flush())
  const store = async (): Promise<boolean> => (await flush()) && (outputFile?.sync() ?? true)

  const tasks = followers.map(follower => follower.run(print))
  if (file) tasks.push(saveCheckpoints(savingOf(followers, file, store), systemClock, signal))
  if (audience.attended) tasks.push(showProgress(followers, notices, signal))
  const failures: unknown[] = []
  const fail = (error: unknown): void => {
    failures.push(error)
    stop.abort()
  }
  await Promise.all(tasks.map(task => task.catch(fail)))
  await flush()
  if (failures.length > 0) throw failures[0]
}

function savingOf(followers: Follower[], file: CheckpointFile, flush: Saving['flush']): Saving {
  return {
    progress: () => followers.map(({ progress }) => progress).join(),
    checkpoints: () => Object.fromEntries(followers.map(each => [each.target.key, each.checkpoint()])),
    flush,
    save: checkpoints => file.save(checkpoints),
  }
}

/** Keeps a last line on the screen for as long as the view is incomplete or stale. */
async function showProgress(followers: Follower[], notices: Notices, signal: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(systemClock, progressIntervalMs, signal)
    if (signal.aborted) return notices.clearProgress()
    const all = followers.map(({ target, watch }) => ({ key: target.key, ...watch.status }))
    const listing = all.filter(({ synced }) => !synced).map(({ key, objects }) => `${key}: ${countOf(objects)}`)
    const stale = all.filter(({ staleSince }) => staleSince !== null)
    if (listing.length > 0) {
      notices.showProgress(`Listing ${listing.join(', ')} so far`)
    } else if (stale.length > 0) {
      const since = Math.min(...stale.map(({ staleSince }) => staleSince!))
      const keys = stale.map(({ key, staleReason }) => `${key} (${staleReason})`).join(', ')
      notices.showProgress(`STALE for ${ageOf(Date.now() - since)}, since ${timeOfDay(since)}: ${keys}`, 'highlight')
    } else {
      notices.clearProgress()
    }
  }
}
