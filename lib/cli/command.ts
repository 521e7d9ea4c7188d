import { messageOf } from '../api/errors.js'
import { onAbort } from '../api/signals.js'
import { createClient, VigilError } from '../index.js'
import { type Flags, readArguments, UsageError, type ResourceArgument } from './arguments.js'
import { follow } from './follow.js'
import { findTargets } from './targets.js'
import { harmless } from './text.js'
import { usage } from './usage.js'

/** Runs until `stop` aborts or something fails, and gives the exit code. */
export async function runCommand(args: string[], readVersion: () => string, stop: AbortController): Promise<number> {
  let failure: unknown
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    const readerHasLeft = error.code === 'EPIPE' || error.code === 'ECONNRESET'
    if (!readerHasLeft) failure ??= new Error(`Cannot write the output: ${error.message}.`)
    stop.abort()
  })
  process.stderr.on('error', () => {})
  try {
    const { flags, resources } = readArguments(args)
    if (flags.help) process.stdout.write(usage)
    else if (flags.version) process.stdout.write(`${readVersion()}\n`)
    else await watchCluster(flags, resources, stop)
  } catch (error) {
    if (!stop.signal.aborted || !isInterruption(error)) failure ??= error
  }
  if (failure === undefined) return 0
  process.stderr.write(`kubevigil: ${harmless(inCommandTerms(failure))}\n`)
  return failure instanceof UsageError ? 2 : 1
}

async function watchCluster(flags: Flags, resources: ResourceArgument[], stop: AbortController): Promise<void> {
  const client = await createClient({
    kubeconfig: flags.kubeconfig,
    context: flags.context,
    clusterId: flags['cluster-id'],
  })
  try {
    onAbort(stop.signal, () => void client.close())
    await follow(client, await findTargets(client, resources, flags), flags, stop)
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
    .replace('set clusterId', 'set --cluster-id')
    .replace('give the "kubeconfig" or "server" option', 'pass --kubeconfig')
    .replace(/\s*\n\s*/g, ' ')
}
