import type { Client, Watch, WatchEvent, WatchOptions } from '../index.js'
import { wholeParser } from '../watch/open.js'
import { exactParser } from './exact-parser.js'
import type { StatusLog } from './output/status-log.js'
import type { Target } from './targets.js'

/** One target's watch, and how far its events have been printed. */
export class Follower {
  readonly target: Target
  readonly watch: Watch
  readonly #log: StatusLog
  #lastPrinted: WatchEvent | undefined
  #printed = 0

  constructor(client: Client, target: Target, options: WatchOptions, log: StatusLog) {
    this.target = target
    this.#log = log
    this.watch = client.watch(target.type, {
      ...options,
      ...{ [wholeParser]: exactParser },
      name: target.name,
      namespace: target.namespace,
      onError: error => log.onError(error),
      onTransition: transition => log.onTransition(transition),
    })
    this.watch.onStatus(status => log.onStatus(status))
  }

  /** Bytes count too, since a bookmark moves the place with no event. */
  get progress(): string {
    return `${this.#printed}/${this.watch.status.bytes}`
  }

  checkpoint(): AsyncIterable<string> {
    return this.watch.checkpointChunks(this.#lastPrinted)
  }

  async run(print: (event: WatchEvent, target: Target) => Promise<unknown> | undefined): Promise<void> {
    for await (const event of this.watch) {
      const room = print(event, this.target)
      this.#lastPrinted = event
      this.#printed++
      if (event.type === 'SYNCED') this.#log.onSynced(event, this.watch.status)
      if (room) await room
    }
  }
}
