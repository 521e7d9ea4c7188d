import type { Host } from '../../api/transport.js'
import type { MachineOptions, Watch } from '../types.js'
import type { Member } from './member.js'
import { MergedWatch } from './merged-watch.js'

/** A merged watch whose members follow the namespaces that another watch finds. */
export class SelectedNamespaces extends MergedWatch {
  readonly #namespaces: Watch
  readonly #build: (namespace: string, isLate: boolean) => Member
  /** With a checkpoint, the first `SYNCED` waits only for the namespaces in it. */
  #isLate: boolean

  /** `saved` are a checkpoint's members, which start once the server has said whether they still match. */
  constructor(
    options: MachineOptions,
    namespaces: Watch,
    saved: Member[],
    host: Host | undefined,
    build: (namespace: string, isLate: boolean) => Member,
  ) {
    super(options, saved, host)
    this.#namespaces = namespaces
    this.#build = build
    this.#isLate = saved.length > 0
    this.statuses.lead(namespaces)
  }

  override relist(): void {
    this.#namespaces.relist()
    super.relist()
  }

  override async close(): Promise<void> {
    await Promise.all([this.#namespaces.close(), super.close()])
  }

  protected override get fixedNamespaces(): undefined {
    return undefined
  }

  protected override begin(): void {
    this.#follow().then(
      () => this.close(),
      (error: unknown) => this.arrive({ error }),
    )
  }

  async #follow(): Promise<void> {
    let isComplete = false
    for await (const event of this.#namespaces) {
      if (event.type === 'ADDED') this.#join(event.object.metadata.name)
      if (event.type === 'DELETED') this.members.get(event.object.metadata.name)?.setPresent(false)
      if (event.type !== 'SYNCED' || isComplete) continue
      isComplete = this.#isLate = true
      for (const member of this.members.values()) {
        if (member.isStarted) continue
        member.setPresent(false)
        this.start(member)
      }
      this.complete()
    }
  }

  #join(namespace: string): void {
    let member = this.members.get(namespace)
    if (!member) this.add((member = this.#build(namespace, this.#isLate)))
    member.setPresent(true)
    this.start(member)
  }
}
