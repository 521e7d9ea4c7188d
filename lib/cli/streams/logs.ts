import { systemClock } from '../../api/clock.js'
import { orAbort } from '../../api/signals.js'
import type { AnyObject, Client } from '../../index.js'
import { type LogCheckpoint, type LogEvent, type LogOptions, logs } from '../../logs/index.js'
import type { Flags } from '../arguments.js'
import { CheckpointFile } from '../checkpoint/file.js'
import { type Saving, saveCheckpoints } from '../checkpoint/saver.js'
import { readDuration } from '../duration.js'
import type { Invocation } from '../invocation.js'
import { Notices } from '../output/notices.js'
import { Output } from '../output/output.js'
import { FileOutput } from '../output/stdout.js'
import { Screen } from '../output/text.js'
import { UsageError } from '../usage.js'
import { lineFormat, noticeOf } from './log-format.js'
import { podsOf } from './pods.js'

const key = 'logs'
const repeatErrorMs = 30_000

/** Prints logs until they end, `stop` aborts or something fails. */
export async function printLogs(client: Client, invocation: Invocation): Promise<void> {
  const {
    flags,
    resources: [resource],
    stdout,
    stop,
  } = invocation
  const start = startOf(flags)
  const namespace = flags.namespace ?? client.namespace
  const pods = resource && (await podsOf(client, resource, namespace))
  const notices = new Notices(process.stderr, new Screen(process.stderr, process.env))
  const outputFile = stdout instanceof FileOutput ? stdout : undefined
  if (outputFile) outputFile.needsNewLine = true
  const output = new Output(stdout, { gatherMs: 0, render: rows => rows.join('') }, () => {})
  notices.beforeLine = () => void output.flush()
  const format = lineFormat(flags, invocation.screen, process.stdout.isTTY === true)
  const file = flags.checkpoint === undefined ? undefined : new CheckpointFile(flags.checkpoint)

  let saidAt = -Infinity
  const options: LogOptions = {
    ...(flags['all-namespaces'] ? { allNamespaces: true } : { namespace }),
    ...(pods?.selection ?? { labelSelector: flags.selector }),
    ...start,
    container: flags.container,
    follow: flags.follow,
    resumeFrom: (await file?.load([key]))?.[key] as LogCheckpoint | undefined,
    signal: stop.signal,
    onError({ message }) {
      if (!flags.verbose && performance.now() - saidAt < repeatErrorMs) return
      saidAt = performance.now()
      notices.say('red', `${message} Retrying.`)
    },
  }
  let reading = logs(client, options)
  let events = 0
  let latest: LogEvent | undefined

  async function print(): Promise<void> {
    for await (const event of reading) {
      latest = event
      events++
      const notice = noticeOf(event, flags)
      if (notice) notices.say(...notice)
      const room = event.type === 'LINE' && output.add([format(event)])
      if (room) await orAbort(room, stop.signal).catch(() => {})
    }
  }

  /** A selector never ends, but a Job does. What is left then is read without following. */
  async function printJob(name: string): Promise<void> {
    const finished = client.waitFor('/apis/batch/v1/jobs', { namespace, name }, hasFinished)
    await Promise.all([print(), finished.then(() => reading.close())])
    reading = logs(client, { ...options, follow: false, resumeFrom: reading.checkpoint(latest) })
    await print()
  }

  const flush = (): Promise<boolean> => invocation.whilePatient(output.flush())
  const printed = new AbortController()
  const saving: Saving = {
    progress: () => String(events),
    checkpoints: () => ({ [key]: once(JSON.stringify(reading.checkpoint(latest))) }),
    flush: async () => (await flush()) && (outputFile?.sync() ?? true),
    save: checkpoints => file!.save(checkpoints),
  }
  const printing = pods?.kind === 'Job.batch' && flags.follow !== false ? printJob(resource!.name!) : print()
  const outcomes = await Promise.allSettled([
    printing.finally(() => printed.abort()),
    file && saveCheckpoints(saving, systemClock, printed.signal).finally(() => reading.close()),
  ])
  await flush()
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
}

function startOf({ since, 'since-time': sinceTime, tail = '-1' }: Flags): Pick<LogOptions, 'since' | 'tailLines'> {
  if (since && sinceTime) throw new UsageError('Give only one of --since and --since-time.')
  if (!/^(-1|\d{1,15})$/.test(tail)) throw new UsageError(`The flag --tail takes a number of lines, not "${tail}".`)
  if (sinceTime && !(/^\d{4}-.+T.+:.+:.+(Z|[+-]\d\d:\d\d)$/.test(sinceTime) && Date.parse(sinceTime) >= 0)) {
    throw new UsageError(`The flag --since-time takes a time such as 2030-01-31T12:00:00Z, not "${sinceTime}".`)
  }
  const agoMs = since ? readDuration('--since', since) : 0
  if (agoMs < 0) throw new UsageError(`The flag --since takes a duration that is not negative, not "${since}".`)
  return {
    since: agoMs ? new Date(Math.max(0, Date.now() - agoMs)) : sinceTime,
    tailLines: tail === '-1' ? undefined : Number(tail),
  }
}

function hasFinished({ status }: AnyObject): boolean {
  const { conditions = [] } = (status ?? {}) as { conditions?: { type: string; status: string }[] }
  return conditions.some(({ type, status }) => (type === 'Complete' || type === 'Failed') && status === 'True')
}

async function* once(text: string): AsyncGenerator<string> {
  yield text
}
