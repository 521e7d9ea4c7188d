import type { VigilError } from '../../lib/api/errors.js'
import type { RawResponse, TransportRequest } from '../../lib/api/transport.js'
import type { Timeline } from '../simulate/timeline.js'

type Head = Pick<RawResponse, 'status' | 'headers'>

/** One request. What the server writes reaches the client a fixed time later. */
export class Call {
  readonly head: Promise<Head>
  readonly isCheck: boolean
  readonly timeoutMs = 0
  failure: VigilError | undefined

  readonly #arrive: (action: () => void) => void
  /** Null is the end. */
  readonly #chunks: (Uint8Array | null)[] = []
  #cleanUps: (() => void)[] | undefined = []
  #settleHead!: { resolve(head: Head): void; reject(error: VigilError): void }
  #wake = (): void => {}

  constructor({ query }: TransportRequest, timeline: Timeline, latencyMs: number) {
    this.isCheck = query?.kubevigil === 'check'
    this.head = new Promise((resolve, reject) => (this.#settleHead = { resolve, reject }))
    this.#arrive = action => void timeline.after(latencyMs, () => (action(), this.#wake()))
  }

  readonly body: AsyncIterableIterator<Uint8Array> = {
    [Symbol.asyncIterator]: () => this.body,
    next: async () => {
      while (!this.failure && this.#chunks.length === 0) await new Promise<void>(resolve => (this.#wake = resolve))
      if (this.failure) throw this.failure
      const value = this.#chunks.shift()
      return value ? { done: false, value } : this.body.return!()
    },
    return: async () => (this.#release(), { done: true, value: undefined }),
  }

  respond(status: number, headers: Head['headers'] = {}): void {
    this.#arrive(() => this.#settleHead.resolve({ status, headers }))
  }

  write(document: unknown): void {
    this.#arrive(() => this.#chunks.push(Buffer.from(`${JSON.stringify(document)}\n`)))
  }

  end(): void {
    this.#arrive(() => this.#chunks.push(null))
  }

  answer(status: number, document: unknown, headers?: Head['headers']): void {
    this.respond(status, headers)
    this.write(document)
    this.end()
  }

  fail(error: VigilError): void {
    if (!this.#cleanUps) return
    this.failure = error
    this.#settleHead.reject(error)
    this.#release()
    this.#wake()
  }

  untilReleased(cleanUp: () => void): void {
    if (this.#cleanUps) this.#cleanUps.push(cleanUp)
    else cleanUp()
  }

  #release(): void {
    const cleanUps = this.#cleanUps ?? []
    this.#cleanUps = undefined
    for (const cleanUp of cleanUps) cleanUp()
  }
}
