import { randomUUID } from 'node:crypto'
import type { Store } from '../storage/store.js'
import type { TestContainer } from './types.js'

export interface LogRecord {
  readonly time: string
  /** With its newline, unless it is only a piece of a line. */
  readonly text: string
}

export interface Reader {
  send(record: LogRecord): void
  end(): void
}

export interface Life {
  readonly id: string
  readonly startedAt: string
  exit?: { exitCode: number; finishedAt: string }
  /** The current file. */
  records: LogRecord[]
  readonly readers: Set<Reader>
}

interface Status {
  name: string
  state: { terminated?: { exitCode: number } }
}

export interface Pod {
  metadata: { name: string; namespace: string; uid: string }
  spec?: { restartPolicy?: string } & Partial<Record<'containers' | 'initContainers', { name: string }[]>>
  status?: { phase?: string } & Partial<Record<'containerStatuses' | 'initContainerStatuses', Status[]>>
}

// A file of this many is rotated, as the kubelet does by size.
const maxRecords = 1_000_000
let lastNanoseconds = 0n

/** Later than any before, in the kubelet's format. */
function stamp(): string {
  const now = BigInt(Date.now()) * 1_000_000n
  lastNanoseconds = now > lastNanoseconds ? now : lastNanoseconds + 1n
  const second = new Date(Number(lastNanoseconds / 1_000_000n)).toISOString().slice(0, 19)
  return `${second}.${String(lastNanoseconds).slice(-9)}Z`
}

const wholeSecond = (): string => `${stamp().slice(0, 19)}Z`

export class Container implements TestContainer {
  readonly name: string
  current: Life | undefined
  previous: Life | undefined
  readonly #store: Store
  readonly #pod: Pod['metadata']

  #restartCount = -1

  constructor(store: Store, pod: Pod['metadata'], name: string) {
    this.#store = store
    this.#pod = pod
    this.name = name
  }

  get isRunning(): boolean {
    return this.current !== undefined && !this.current.exit
  }

  start(): void {
    if (this.isRunning) throw new Error(`Container ${this.name} is running. Call exit() first.`)
    this.previous = this.current
    this.current = { id: `test://${randomUUID()}`, startedAt: wholeSecond(), records: [], readers: new Set() }
    this.#restartCount++
    this.#publish()
  }

  write(text: string): void {
    const life = this.#running()
    for (const piece of text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
      const record = { time: stamp(), text: piece }
      if (life.records.push(record) > maxRecords) life.records = [record]
      for (const reader of life.readers) reader.send(record)
    }
  }

  log(...lines: string[]): void {
    for (const line of lines) this.write(`${line}\n`)
  }

  rotate(): void {
    this.#running().records = []
  }

  exit(exitCode = 0): void {
    this.#running().exit = { exitCode, finishedAt: wholeSecond() }
    this.endReaders()
    this.#publish()
  }

  endReaders(): void {
    for (const reader of this.current?.readers ?? []) reader.end()
  }

  #running(): Life {
    if (this.isRunning) return this.current!
    throw new Error(`Container ${this.name} is not running. Call start() first.`)
  }

  #publish(): void {
    const pods = this.#store.collection('pods')
    const pod = structuredClone(this.#store.get(pods, this.#pod.name, this.#pod.namespace)) as unknown as Pod
    const { restartPolicy = 'Always', initContainers = [], containers = [] } = pod.spec ?? {}
    const status = (pod.status ??= {})
    const list = initContainers.some(({ name }) => name === this.name) ? 'initContainerStatuses' : 'containerStatuses'
    const own = {
      name: this.name,
      containerID: this.current!.id,
      restartCount: this.#restartCount,
      ready: this.isRunning,
      state: stateOf(this.current),
      lastState: stateOf(this.previous),
    }
    status[list] = [...(status[list] ?? []).filter(({ name }) => name !== this.name), own]
    const codes = containers.map(
      ({ name }) => status.containerStatuses?.find(each => each.name === name)?.state.terminated?.exitCode,
    )
    const hasFailed = codes.some(Boolean) || (list === 'initContainerStatuses' && Boolean(this.current!.exit?.exitCode))
    const haveAllExited = codes.every(code => code !== undefined) || (list === 'initContainerStatuses' && hasFailed)
    const isOver = haveAllExited && (restartPolicy === 'Never' || (restartPolicy === 'OnFailure' && !hasFailed))
    status.phase = isOver ? (hasFailed ? 'Failed' : 'Succeeded') : status.containerStatuses ? 'Running' : 'Pending'
    this.#store.update(pods, pod)
  }
}

function stateOf(life: Life | undefined): Status['state'] & { running?: object } {
  if (!life) return {}
  const { id: containerID, startedAt, exit } = life
  return exit ? { terminated: { ...exit, containerID, startedAt } as { exitCode: number } } : { running: { startedAt } }
}
