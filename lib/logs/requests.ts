import type { Clock } from '../api/clock.js'
import { VigilError } from '../api/errors.js'
import { Guard, requestThrough } from '../api/guard.js'
import { pathSegment, type Query } from '../api/paths.js'
import { printable } from '../api/status.js'
import { type Transport, unguardedBoundMs } from '../api/transport.js'
import { type Line, LineSplitter } from './lines.js'
import { fingerprintLength } from './position.js'
import type { LogSource } from './types.js'

// A timestamp, and enough for a fingerprint in any script.
const peekBytes = 64 + 4 * fingerprintLength

/** The requests for logs, and what their answers tell of the server. */
export class LogRequests {
  /** Whether any has been served. */
  hasWorked = false
  readonly #transport: Transport
  readonly #clock: Clock
  readonly #maxLineLength: number
  #skewMs = 0

  constructor(transport: Transport, clock: Clock, maxLineLength: number) {
    this.#transport = transport
    this.#clock = clock
    this.#maxLineLength = maxLineLength
  }

  /** The server's time, which is nearer to a node's than ours is. It may be a second early. */
  get now(): number {
    return this.#clock.wallTime() + this.#skewMs
  }

  /** `guarded` says whether the body will fail by itself if its connection dies. */
  async open(
    source: LogSource,
    query: Query,
    signal: AbortSignal,
  ): Promise<{ body: Guard<Uint8Array>; guarded: boolean }> {
    const body = new Guard<Uint8Array>(Infinity, this.#clock, signal)
    const boundMs = await this.#inTime(body, () => this.#send(body, source, query))
    return { body, guarded: boundMs < Infinity }
  }

  /** The start of the first line, or null if there is none. A cut looks like that too, so it must be said twice. */
  async peek(source: LogSource, query: Query, signal: AbortSignal): Promise<Line | null> {
    return (await this.#peek(source, query, signal)) ?? (await this.#peek(source, query, signal))
  }

  async #peek(source: LogSource, query: Query, signal: AbortSignal): Promise<Line | null> {
    const body = new Guard<Uint8Array>(Infinity, this.#clock, signal)
    const splitter = new LineSplitter(this.#maxLineLength)
    return this.#inTime(body, async () => {
      await this.#send(body, source, { ...query, limitBytes: peekBytes })
      let first: Line | undefined
      for await (const chunk of body) {
        const [line] = splitter.push(chunk)
        first ??= line
        if (splitter.bytes > peekBytes) break
      }
      const { tail, unstamped } = splitter.end()
      if (!first && unstamped) throw kubeletError(unstamped)
      return first ?? tail ?? null
    })
  }

  /** Gives the link's bound. */
  async #send(body: Guard<Uint8Array>, { namespace, pod, container }: LogSource, query: Query): Promise<number> {
    const { headers, link } = await requestThrough(body, this.#transport, {
      path: `/api/v1/namespaces/${pathSegment('namespace', namespace)}/pods/${pathSegment('name', pod)}/log`,
      query: { container, timestamps: true, ...query },
      headers: { accept: '*/*' },
      stream: 'log',
    })
    this.hasWorked = true
    this.#skewMs = Date.parse(headers.date ?? '') - this.#clock.wallTime() || 0
    return link?.staleBoundMs ?? Infinity
  }

  async #inTime<T>(body: Guard<Uint8Array>, work: () => Promise<T>): Promise<T> {
    const late = (): void =>
      body.close(new VigilError('VIGIL_IDLE', `No answer came in ${unguardedBoundMs} ms. Check the node.`))
    const cancel = this.#clock.setTimer(late, unguardedBoundMs)
    try {
      return await work()
    } catch (error) {
      body.close()
      throw error
    } finally {
      cancel()
    }
  }
}

/** The kubelet commits to a 200 before it opens the file, so it writes its errors into the body. */
export function kubeletError(text: string): VigilError {
  // A cut can fall within a timestamp.
  if (/^\d[\d:.TZ+-]*$/.test(text)) return new VigilError('VIGIL_CONNECTION_LOST', 'The log was cut short.')
  return new VigilError('VIGIL_BAD_RESPONSE', `The node answered with text that is no line: ${printable(text, 200)}`)
}
