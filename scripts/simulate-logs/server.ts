// The API server and the kubelet's log reader, as a transport in virtual time.
import type { RawResponse, Transport, TransportRequest } from '../../lib/api/transport.js'
import type { Random } from '../simulate/random.js'
import { epochMs, type Timeline } from '../simulate/timeline.js'
import { type Life, type LogRecord, Node } from './node.js'
import type { Plan } from './plan.js'

type Body = AsyncGenerator<Uint8Array>
type Query = Record<string, unknown>

const pollMs = 1000
const encode = (text: string): Uint8Array => new TextEncoder().encode(text)

export class Server implements Transport {
  readonly node: Node
  /** The bytes sent for each request for a log. */
  readonly sent: number[] = []
  cuts = 0
  readonly #plan: Plan
  readonly #timeline: Timeline
  readonly #random: Random
  readonly #history: { type: string; object: object }[] = []
  #wakers: (() => void)[] = []
  /** Where the last read, and the last look at a line, were cut. Two in a row at one place pass for the end. */
  readonly #lastCut = new Map<boolean, unknown>()

  constructor(plan: Plan, timeline: Timeline, random: Random) {
    this.#plan = plan
    this.#timeline = timeline
    this.#random = random
    let last: object = { phase: 'Pending' }
    const record = (status: object | undefined): void => {
      const metadata = {
        name: 'pod',
        namespace: 'default',
        uid: 'uid',
        resourceVersion: String(this.#history.length + 1),
      }
      const spec = { containers: [{ name: 'main' }] }
      this.#history.push({
        type: status ? 'MODIFIED' : 'DELETED',
        object: { metadata, spec, status: (last = status ?? last) },
      })
      for (const wake of this.#wakers.splice(0)) wake()
    }
    record(last)
    this.node = new Node(plan, timeline, random, record)
  }

  async request({ path, query = {}, signal }: TransportRequest): Promise<RawResponse> {
    await this.#timeline.sleep(this.#random.between(1, 20))
    const date = new Date(epochMs + this.#timeline.now).toUTCString()
    const link = { staleBoundMs: this.#plan.guarded ? 5000 : Infinity }
    const answer = (status: number, body: Body): RawResponse => ({ status, headers: { date }, body })
    if (query.watch) return answer(200, this.#watch(query, signal!))
    if (!path.endsWith('/log')) return answer(200, just(this.#list()))
    const life = this.node.served[query.previous ? 'previous' : 'current']
    if (this.node.isDeleted) return answer(404, just('gone'))
    if (this.#isDown) return answer(500, just('connection refused'))
    if (!life) return answer(400, just('not started'))
    return { ...answer(200, this.#send(life, query, signal!)), link }
  }

  get #isDown(): boolean {
    const { now } = this.#timeline
    return this.#plan.outages.some(({ fromMs, toMs }) => now >= fromMs && now < toMs)
  }

  #list(): string {
    const { type, object } = this.#history.at(-1)!
    const metadata = { resourceVersion: String(this.#history.length) }
    return JSON.stringify({ kind: 'PodList', apiVersion: 'v1', metadata, items: type === 'DELETED' ? [] : [object] })
  }

  async *#watch({ resourceVersion, timeoutSeconds }: Query, signal: AbortSignal): Body {
    const endAt = this.#timeline.now + Number(timeoutSeconds) * 1000
    for (let at = Number(resourceVersion); !signal.aborted && this.#timeline.now < endAt;) {
      if (at < this.#history.length) yield encode(`${JSON.stringify(this.#history[at++])}\n`)
      else await new Promise<void>(wake => (this.#wakers.push(wake), this.#timeline.at(endAt, wake)))
    }
  }

  /** Cuts the log at any byte, cleanly or not, and hands the rest over in pieces of any size. */
  async *#send(life: Life, query: Query, signal: AbortSignal): Body {
    const random = this.#random
    const { cut, cutChance } = this.#plan
    const request = this.sent.push(0) - 1
    const isPeek = query.limitBytes !== undefined
    let cutAt = cut?.request === request ? cut.bytes : random.chance(cutChance) ? random.spread(1, 3000) - 1 : Infinity
    const limit = Number(query.limitBytes ?? Infinity)
    for await (const [record, bytes] of this.#read(life, query, signal)) {
      const size = Math.min(bytes.length, limit - this.sent[request]!)
      const place = this.sent[request] === 0 ? 'start' : record
      if (cutAt < this.sent[request]! + size && [place, record].includes(this.#lastCut.get(isPeek) as never))
        cutAt = Infinity
      const kept = bytes.subarray(0, Math.min(size, cutAt - this.sent[request]!))
      const middle = random.between(0, kept.length)
      yield* [kept.subarray(0, middle), kept.subarray(middle)].filter(piece => piece.length > 0)
      this.sent[request]! += kept.length
      if (kept.length < size) {
        this.cuts++
        this.#lastCut.set(isPeek, place)
        if (!cut && random.chance(0.3)) throw new Error('reset')
        if (!cut && this.sent[request] === 0 && random.chance(0.5)) yield encode('failed to create fsnotify watcher')
        return
      }
      if (this.sent[request] === limit) return
    }
  }

  /** As the kubelet's reader: at each new file it opens whichever is current, without reading the old one again. */
  async *#read(
    life: Life,
    { follow, sinceTime = '', tailLines }: Query,
    signal: AbortSignal,
  ): AsyncGenerator<[LogRecord, Uint8Array]> {
    let filesSeen = life.files.length
    let file = life.files.at(-1)!
    let at = tailLines === undefined ? 0 : Math.max(0, file.length - Number(tailLines))
    let isNewLine = true
    let isWatching = false
    let isRunning = true
    while (!signal.aborted && !this.#isDown) {
      const record = file[at]
      if (record) {
        at++
        const isWanted = record.time >= String(sinceTime).slice(0, -1)
        if (isWanted) yield [record, encode(isNewLine ? `${record.time} ${record.text}` : record.text)]
        if (isWanted || !this.#plan.stampsFragments) isNewLine = record.text.endsWith('\n')
        continue
      }
      if (!follow || !isRunning) return
      // It hears of no file that was made before it first reached the end.
      if (!isWatching) filesSeen = life.files.length
      isWatching = true
      isRunning = !life.exit && !this.node.isDeleted
      if (isRunning) await this.#timeline.sleep(pollMs)
      const isInLine = !isNewLine && at < file.length
      if (isRunning && filesSeen < life.files.length && !isInLine)
        [file, at, filesSeen] = [life.files.at(-1)!, 0, filesSeen + 1]
    }
  }
}

async function* just(text: string): Body {
  yield encode(text)
}
