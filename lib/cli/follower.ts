import type { Checkpoint, Client, Watch, WatchEvent, WatchOptions } from '../index.js'
import type { Narrator } from './narrator.js'
import type { Target } from './targets.js'

/** One target's watch, and how far its events have been printed. */
export class Follower {
  readonly target: Target
  readonly watch: Watch
  readonly #narrator: Narrator
  #lastPrinted: WatchEvent | undefined
  #printed = 0

  constructor(client: Client, target: Target, options: WatchOptions, narrator: Narrator) {
    this.target = target
    this.#narrator = narrator
    this.watch = client.watch(target.type, {
      ...options,
      name: target.name,
      namespace: target.namespace,
      onError: error => narrator.onError(error),
      onTransition: transition => narrator.onTransition(transition),
    })
    this.watch.onStatus(status => narrator.onStatus(status))
  }

  /** Bytes count too, since a bookmark moves the place with no event. */
  get progress(): string {
    return `${this.#printed}/${this.watch.status.bytes}`
  }

  checkpoint(): Checkpoint {
    return this.watch.checkpoint(this.#lastPrinted)
  }

  async run(print: (event: WatchEvent, target: Target) => Promise<unknown> | undefined): Promise<void> {
    for await (const event of this.watch) {
      const room = print(event, this.target)
      this.#lastPrinted = event
      this.#printed++
      if (event.type === 'SYNCED') this.#narrator.onSynced(event, this.watch.status)
      if (room) await room
    }
  }
}
