import type { Writable } from 'node:stream'
import { onAbort, orAbort } from '../api/signals.js'
import type { WatchOptions } from '../index.js'
import type { Flags, ResourceArgument } from './arguments.js'
import { readDuration } from './duration.js'
import { chooseFormat, type FormatMaker } from './formats/choose.js'
import { withoutSecretValues } from './formats/secrets.js'
import type { Audience } from './output/status-log.js'
import { Screen } from './output/text.js'
import { UsageError } from './usage.js'

const lastFlushMs = 1000

/** One run of the command: what was asked, and where the answer goes. */
export class Invocation {
  readonly flags: Flags
  readonly resources: ResourceArgument[]
  readonly stdout: Writable
  readonly stop: AbortController
  readonly screen = new Screen(process.stdout, process.env)
  readonly makeFormat: FormatMaker
  readonly audience: Audience
  readonly watchOptions: WatchOptions
  readonly #patience = new AbortController()

  constructor(flags: Flags, resources: ResourceArgument[], stdout: Writable, stop: AbortController) {
    this.flags = flags
    this.resources = resources
    this.stdout = stdout
    this.stop = stop
    const isTerminal = process.stdout.isTTY === true
    const { output = isTerminal ? 'columns' : 'json', 'max-lag': maxLag } = flags
    const maxLagMs = maxLag === undefined ? undefined : readMaxLag(maxLag)
    const makeFormat = chooseFormat(output)
    const explain = (): unknown =>
      process.stderr.write('kubevigil: The values of Secrets are left out. Add -o json for them.\n')
    this.makeFormat =
      flags.output || isTerminal
        ? makeFormat
        : async (screen, targets) => withoutSecretValues(await makeFormat(screen, targets), explain)
    this.audience = {
      attended: isTerminal || /^(columns|wide|table)$/.test(output),
      verbose: flags.verbose === true,
      boundsLag: maxLag !== undefined,
    }
    this.watchOptions = {
      labelSelector: flags.selector,
      fieldSelector: flags['field-selector'],
      omitManagedFields: !flags['show-managed-fields'],
      maxLagMs,
    }
    onAbort(stop.signal, () => setTimeout(() => this.#patience.abort(), lastFlushMs).unref())
  }

  /** A reader that has stopped reading must not keep the command from ending. */
  whilePatient(flushed: Promise<boolean>): Promise<boolean> {
    return orAbort(flushed, this.#patience.signal).catch(() => false)
  }
}

function readMaxLag(text: string): number {
  const lagMs = readDuration('--max-lag', text)
  if (lagMs >= 5000 && lagMs <= 86_400_000) return lagMs
  throw new UsageError(`The flag --max-lag takes from 5s to 24h, not ${text}.`)
}
