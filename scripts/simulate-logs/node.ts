// A container and its log files, as a kubelet and a runtime keep them.
import type { Random } from '../simulate/random.js'
import { epochMs, type Timeline } from '../simulate/timeline.js'
import type { LifePlan, Plan } from './plan.js'

export interface LogRecord {
  readonly time: string
  readonly text: string
}

export interface Life {
  readonly number: number
  readonly startedAt: string
  exit?: { exitCode: number; finishedAt: string }
  /** The last is the current one. */
  readonly files: LogRecord[][]
}

const stampOf = (ms: number): string => new Date(epochMs + ms).toISOString().replace('Z', '000000Z')
const secondOf = (ms: number): string => `${stampOf(ms).slice(0, 19)}Z`

export class Node {
  readonly lives: Life[] = []
  /** Every line that was written, in order. */
  readonly truth: (LogRecord & { life: number })[] = []
  isDeleted = false
  /** The lives that the kubelet serves, a moment before the pod's status says so. */
  served: { current?: Life; previous?: Life } = {}
  readonly #plan: Plan
  readonly #timeline: Timeline
  readonly #publish: (status: object | undefined) => void
  #isInLine = false

  /** `publish` is given each status, and then undefined for a deletion. */
  constructor(plan: Plan, timeline: Timeline, random: Random, publish: (status: object | undefined) => void) {
    this.#plan = plan
    this.#timeline = timeline
    this.#publish = status => timeline.after(plan.statusLagMs, () => publish(status))
    void this.#run()
    if (plan.rotatesEveryMs) void this.#rotate(plan.rotatesEveryMs, random)
    if (plan.deletedAtMs === undefined) return
    timeline.at(plan.deletedAtMs, () => {
      this.isDeleted = true
      this.#publish(undefined)
    })
  }

  async #run(): Promise<void> {
    await this.#timeline.sleep(2000)
    for (const [number, plan] of this.#plan.lives.entries()) {
      if (this.isDeleted) return
      const life: Life = { number, startedAt: secondOf(this.#timeline.now), files: [[]] }
      this.served = { current: life, previous: this.lives.at(-1) }
      this.lives.push(life)
      this.#report('Running', { running: { startedAt: life.startedAt } })
      await this.#write(life, plan)
      life.exit = { exitCode: plan.exitCode, finishedAt: secondOf(this.#timeline.now) }
      const isLast = number === this.#plan.lives.length - 1
      this.#report(isLast ? 'Succeeded' : 'Running', stateOf(life))
      await this.#timeline.sleep(plan.restartsAfterMs / 2)
      if (isLast) return
      this.served = { current: life, previous: life }
      this.#report('Running', { waiting: { reason: 'CrashLoopBackOff' } })
      await this.#timeline.sleep(plan.restartsAfterMs / 2)
    }
  }

  async #write(life: Life, { pieces, lastsMs }: LifePlan): Promise<void> {
    const startMs = this.#timeline.now
    const { grainMs } = this.#plan
    this.#isInLine = false
    for (const { atMs, backMs, text } of pieces) {
      await this.#timeline.sleep(startMs + atMs - this.#timeline.now)
      if (this.isDeleted) return
      const time = stampOf(Math.floor(Math.max(startMs, this.#timeline.now - backMs) / grainMs) * grainMs)
      life.files.at(-1)!.push({ time, text })
      const line = this.#isInLine ? this.truth.pop()! : { time, text: '', life: life.number }
      this.truth.push({ ...line, text: line.text + text.replace('\n', '') })
      this.#isInLine = !text.endsWith('\n')
    }
    await this.#timeline.sleep(startMs + lastsMs - this.#timeline.now)
  }

  /** Only between lines, and not in a life's first 12 s, where docs/logs.md says that it may go unseen. */
  async #rotate(everyMs: number, random: Random): Promise<void> {
    await this.#timeline.sleep(random.between(0, everyMs))
    while (!this.isDeleted && !this.lives[this.#plan.lives.length - 1]?.exit) {
      const life = this.lives.at(-1)
      const isOld = life && epochMs + this.#timeline.now - Date.parse(life.startedAt) > 12_000
      if (isOld && !life.exit && life.files.at(-1)!.length > 0 && !this.#isInLine) life.files.push([])
      await this.#timeline.sleep(everyMs)
    }
  }

  #report(phase: string, state: object): void {
    const { current, previous } = this.served
    const own = {
      name: 'main',
      containerID: idOf(current!),
      restartCount: current!.number,
      state,
      lastState: stateOf(previous),
    }
    if (!this.isDeleted) this.#publish({ phase, containerStatuses: [own] })
  }
}

const idOf = ({ number }: Life): string => `model://${number}`

function stateOf(life: Life | undefined): object {
  return life ? { terminated: { ...life.exit, containerID: idOf(life), startedAt: life.startedAt } } : {}
}
