import { constants } from 'node:os'
import { setImmediate } from 'node:timers/promises'
import { messageOf } from '../api/errors.js'
import { onAbort } from '../api/signals.js'
import { typedKubeConfig } from '../auth/connection.js'
import { lazyModule } from '../config/lazy-module.js'
import { createClient, VigilError } from '../index.js'
import { type Arguments, readArguments } from './arguments.js'
import { Invocation } from './invocation.js'
import { openStdout } from './output/stdout.js'
import { harmless } from './output/text.js'
import { printLogs } from './streams/logs.js'
import { forwardPorts } from './streams/port-forward.js'
import { usage, UsageError } from './usage.js'
import { readGoal } from './wait/goal.js'

// These two bring in stream-json, which the other subcommands do not need.
const loadFollow = lazyModule(() => import('./follow.js'))
const loadWait = lazyModule(() => import('./wait/wait.js'))

/** Runs until `stop` aborts or something fails, and gives the exit code. A signal's name is the reason for `stop`. */
export async function runCommand(args: string[], readVersion: () => string, stop: AbortController): Promise<number> {
  let failure: unknown
  let verb: string | undefined
  const stdout = openStdout()
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    const readerHasLeft = error.code === 'EPIPE' || error.code === 'ECONNRESET'
    if (!readerHasLeft) failure ??= new Error(`Cannot write the output: ${error.message}.`)
    stop.abort()
  })
  process.stderr.on('error', () => {})
  try {
    const { flags, resources, stream } = readArguments(args)
    verb = stream?.verb
    if (flags.help) stdout.write(usage)
    else if (flags.version) stdout.write(`${readVersion()}\n`)
    else await watchCluster(new Invocation(flags, resources, stdout, stop), stream)
  } catch (error) {
    if (!stop.signal.aborted || !isInterruption(error)) failure ??= error
  }
  // A stream tells of a failed write a moment after it.
  await setImmediate()
  const signal = constants.signals[stop.signal.reason as NodeJS.Signals]
  // A log that was interrupted must not pass for a whole one.
  if (failure === undefined) return signal && verb === 'logs' ? 128 + signal : 0
  process.stderr.write(`kubevigil: ${harmless(inCommandTerms(failure))}\n`)
  if (!args.some(arg => /^--for(=|$)/.test(arg))) return failure instanceof UsageError ? 2 : 1
  // What a shell reports for kubectl wait, which has one code for every failure.
  return signal ? 128 + signal : 1
}

async function watchCluster(invocation: Invocation, stream: Arguments['stream']): Promise<void> {
  const { flags, stop } = invocation
  const goal = readGoal(flags)
  const client = await createClient({
    kubeconfig: flags.kubeconfig,
    ...{ [typedKubeConfig]: flags.kubeconfig },
    context: flags.context,
    clusterId: flags['cluster-id'],
    impersonate: flags.as === undefined ? undefined : { user: flags.as, groups: flags['as-group'] },
  })
  try {
    onAbort(stop.signal, () => void client.close())
    if (stream?.verb === 'logs') await printLogs(client, invocation)
    else if (stream) await forwardPorts(client, invocation, stream.ports)
    else if (goal) await (await loadWait()).waitForGoal(client, goal, invocation)
    else await (await loadFollow()).follow(client, invocation)
  } finally {
    await client.close()
  }
}

function isInterruption(error: unknown): boolean {
  return error instanceof VigilError && (error.code === 'VIGIL_ABORTED' || error.code === 'VIGIL_CLOSED')
}

/** The library's advice names its options, and the command's user has flags. */
function inCommandTerms(failure: unknown): string {
  return messageOf(failure)
    .replace('Start without resumeFrom', 'Delete the --checkpoint file to start afresh')
    .replace('Start without it', 'Delete the --checkpoint file to start afresh')
    .replace('Choose another localPort, or 0 for a free one', 'Choose another local port, or :PORT for a free one')
    .replace('set clusterId', 'set --cluster-id')
    .replace('give the "kubeconfig" or "server" option', 'pass --kubeconfig')
    .replace(/\s*\n\s*/g, ' ')
}
