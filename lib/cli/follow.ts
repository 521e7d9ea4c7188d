import { sleep, systemClock } from '../api/clock.js'
import { onAbort, orAbort } from '../api/signals.js'
import type { Client, WatchEvent } from '../index.js'
import type { Flags } from './arguments.js'
import { CheckpointFile } from './checkpoint-file.js'
import { Follower } from './follower.js'
import { type Format, jsonFormat, nameFormat } from './formats.js'
import { type Saving, saveCheckpoints } from './checkpoint-saver.js'
import { StatusLog } from './status-log.js'
import { Notices } from './notices.js'
import { Output } from './output.js'
import { Table } from './table.js'
import type { Target } from './targets.js'
import { countOf, Screen } from './text.js'

const progressIntervalMs = 250
const lastFlushMs = 1000

/** Prints the targets' events until `stop` aborts or something fails. */
export async function follow(client: Client, targets: Target[], flags: Flags, stop: AbortController): Promise<void> {
  const { stdout, stderr, env } = process
  const { signal } = stop
  const formatName = flags.output ?? (stdout.isTTY ? 'table' : 'json')
  const format = chooseFormat(formatName, new Screen(stdout, env), targets)
  const notices = new Notices(stderr, new Screen(stderr, env))
  const output = new Output(stdout, format, () => notices.clearProgress())
  notices.beforeLine = () => void output.flush()

  const file = flags.checkpoint === undefined ? undefined : new CheckpointFile(flags.checkpoint)
  const saved = await file?.load(targets.map(({ key }) => key))
  const audience = { attended: stdout.isTTY === true || formatName === 'table', verbose: flags.verbose === true }
  const followers = targets.map(target => {
    const options = {
      labelSelector: flags.selector,
      fieldSelector: flags['field-selector'],
      omitManagedFields: !flags['show-managed-fields'],
      resumeFrom: saved?.[target.key],
      signal,
    }
    return new Follower(client, target, options, new StatusLog(notices, target, audience))
  })

  function print(event: WatchEvent, target: Target): Promise<unknown> | undefined {
    const row = format.row(event, target)
    const isHidden = flags['watch-only'] && event.type === 'ADDED' && event.initial
    const room = row && !isHidden ? output.add(row) : undefined
    return room && orAbort(room, signal).catch(() => {})
  }

  // A reader that has stopped reading must not keep the command from ending.
  const patience = new AbortController()
  onAbort(signal, () => setTimeout(() => patience.abort(), lastFlushMs).unref())
  const flush = (): Promise<boolean> => orAbort(output.flush(), patience.signal).catch(() => false)

  const tasks = followers.map(follower => follower.run(print))
  if (file) tasks.push(saveCheckpoints(savingOf(followers, file, flush), systemClock, signal))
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

function chooseFormat(name: string, screen: Screen, targets: Target[]): Format {
  if (name === 'table') return new Table(screen, targets)
  return name === 'json' ? jsonFormat : nameFormat
}

function savingOf(followers: Follower[], file: CheckpointFile, flush: Saving['flush']): Saving {
  return {
    progress: () => followers.map(({ progress }) => progress).join(),
    checkpoints: () => Object.fromEntries(followers.map(each => [each.target.key, each.checkpoint()])),
    flush,
    save: checkpoints => file.save(checkpoints),
  }
}

async function showProgress(followers: Follower[], notices: Notices, signal: AbortSignal): Promise<void> {
  for (;;) {
    await sleep(systemClock, progressIntervalMs, signal)
    const listing = followers.filter(({ watch }) => !watch.status.synced)
    if (signal.aborted || listing.length === 0) return notices.clearProgress()
    const counts = listing.map(({ target, watch }) => `${target.key}: ${countOf(watch.status.objects)}`)
    notices.showProgress(`Listing ${counts.join(', ')} so far`)
  }
}
