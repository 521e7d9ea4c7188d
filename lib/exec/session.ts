/**
 * One exec or attach: connecting → open → over. It is sent once, and only a Status from the server is an outcome.
 *
 * Protocol v4 runs from here to the container runtime, so a cut shows as a missing Status. Only v5 can close stdin, but
 * the API server translates it, and takes a kubelet that has gone for a success. So v5 is used only where it must be.
 */
import { type Clock, systemClock } from '../api/clock.js'
import {
  abortedError,
  amend,
  asNetworkError,
  callbackError,
  closedError,
  invalidOption,
  VigilError,
} from '../api/errors.js'
import { pathSegment } from '../api/paths.js'
import { onAbort } from '../api/signals.js'
import { withAdvice } from '../api/status.js'
import type { ClientTransport } from '../api/transport.js'
import type { Client } from '../client/client.js'
import type { Channels } from '../transport/upgrade/channels.js'
import { openChannels } from '../transport/upgrade/open.js'
import { aSize, checkSessionOptions, isChunk } from './options.js'
import { exitCodeIn } from './outcome.js'
import { Output } from './output.js'
import type { AttachOptions, ExecResult, Session, TerminalSize } from './types.js'

const channel = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4, close: 255 }
const maxMessageBytes = 64 * 1024
const nodeCheckMs = 5000
// Between the node and the API server, output waits in sockets that the server's pings reset once the process has ended.
const mostInSocketsBytes = 16 * 1024 * 1024
const riskyPauseMs = 1000
// The kubelet's words, before it has run anything.
const notRunning = /^(Internal error occurred: )?(unable to upgrade connection: )?(container|pod) not found \(/

type Options = AttachOptions & { command?: readonly string[] }

export class RemoteSession implements Session {
  readonly stdout = new Output({ lossy: false, onRoom: () => this.#resume() })
  readonly stderr = new Output({ lossy: true, onRoom: () => this.#resume() })
  readonly result: Promise<ExecResult>
  readonly #transport: ClientTransport
  readonly #options: Options
  readonly #clock: Clock
  readonly #podPath: string
  readonly #closesStdin: boolean
  readonly #stop = new AbortController()
  #channels: Channels | undefined
  #size: TerminalSize | undefined
  #mayHaveStarted = false
  #isStdinClosed = false
  #pausedAt: number | undefined
  /** Of output since the last long pause that came after stdin was closed. */
  #bytesSincePause = Infinity

  constructor(verb: 'exec' | 'attach', client: Client, options: Options) {
    if (!client?.transport) throw invalidOption(`${verb}() takes a client first. Await createClient().`)
    checkSessionOptions(verb, options)
    const { namespace = client.namespace, name, input, tty, closeStdin = !tty, signal } = options
    this.#transport = client.transport
    this.#clock = options.clock ?? systemClock
    this.#options = { ...options, command: options.command && [...options.command] }
    this.#podPath = `/api/v1/namespaces/${pathSegment('namespace', namespace)}/pods/${pathSegment('name', name)}`
    this.#closesStdin = input !== undefined && closeStdin
    if (typeof tty === 'object') this.resize(tty)
    const unsubscribe = onAbort(signal, () => this.#stop.abort(abortedError(signal!)))
    this.result = this.#run(verb)
      .catch((thrown: unknown) => Promise.reject(this.#explain(thrown, `${verb} in ${namespace}/${name}`)))
      .finally(() => {
        unsubscribe()
        this.#stop.abort(closedError('session'))
      })
    const finish = (error?: VigilError): void => [this.stdout, this.stderr].forEach(output => output.finish(error))
    this.result.then(() => finish(), finish)
  }

  resize(size: TerminalSize): void {
    if (!this.#options.tty) throw invalidOption('There is no terminal to resize. Set option "tty".')
    if (!aSize[1](size)) throw invalidOption(`resize() takes ${aSize[0]}.`)
    this.#size = { columns: size.columns, rows: size.rows }
    void this.#channels?.send(channel.resize, Buffer.from(JSON.stringify({ Width: size.columns, Height: size.rows })))
    this.#channels?.mark()
  }

  async close(): Promise<void> {
    this.#stop.abort(closedError('session'))
    await this.result.catch(() => {})
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #run(verb: string): Promise<ExecResult> {
    const { container, command, input, tty } = this.#options
    const { signal } = this.#stop
    // A Node stream that fails before it is read would otherwise throw at the process.
    const stream = input as Partial<NodeJS.ReadableStream & { destroy(): void }> | undefined
    stream?.on?.('error', () => {})
    onAbort(signal, () => stream?.destroy?.())
    // containerd drops the output of a terminal that has no stdin.
    const stdin = input !== undefined || (verb === 'exec' && Boolean(tty))
    const channels = await openChannels(this.#transport, {
      path: `${this.#podPath}/${verb}`,
      query: { container, command, stdin, stdout: true, stderr: !tty, tty: Boolean(tty) },
      protocol: this.#closesStdin ? 'v5.channel.k8s.io' : 'v4.channel.k8s.io',
      signal,
      clock: this.#clock,
      mayHaveActed: mayHave => (this.#mayHaveStarted = mayHave),
    })
    this.#channels = channels
    const status = this.#receive(channels)
    if (this.#size) this.resize(this.#size)
    if (input !== undefined) void this.#sendInput(channels, input)
    const exitCode = exitCodeIn(await status)
    const confirmed = exitCode !== 0 || !this.#closesStdin
    if (!confirmed && this.#bytesSincePause < mostInSocketsBytes) {
      const message =
        'The server reported a success, but may have dropped the end of the output while that waited to be read. ' +
        'Read it faster, as into a file, or set closeStdin to false.'
      throw new VigilError('VIGIL_CONNECTION_LOST', message)
    }
    if (!confirmed) await this.#checkNode()
    return { exitCode, confirmed, stderrDropped: this.stderr.dropped }
  }

  /** Resolves to the Status, which follows all output. */
  #receive(channels: Channels): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      channels.listen({
        message: (number, data) => {
          const output = number === channel.stdout ? this.stdout : number === channel.stderr ? this.stderr : undefined
          output?.add(data)
          this.#bytesSincePause += data.length
          if (output?.isFull) this.#pause()
          if (number !== channel.status || data.length === 0) return
          resolve(data)
          channels.close()
        },
        closed: error => reject(error ?? new VigilError('VIGIL_CONNECTION_LOST', 'The server closed with no status.')),
      })
      onAbort(this.#stop.signal, () => channels.close(this.#stop.signal.reason))
    })
  }

  #pause(): void {
    this.#channels!.pause()
    if (this.#isStdinClosed) this.#pausedAt ??= this.#clock.now()
  }

  #resume(): void {
    if (this.stdout.isFull || this.stderr.isFull) return
    if (this.#clock.now() - (this.#pausedAt ?? Infinity) >= riskyPauseMs) this.#bytesSincePause = 0
    this.#pausedAt = undefined
    this.#channels?.resume()
  }

  async #sendInput(channels: Channels, input: NonNullable<Options['input']>): Promise<void> {
    const { signal } = this.#stop
    try {
      for await (const chunk of isChunk(input) ? [input] : input) {
        if (!isChunk(chunk)) throw new TypeError('it must give text or bytes.')
        const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk
        for (let start = 0; start < bytes.length && !signal.aborted; start += maxMessageBytes) {
          const sent = channels.send(channel.stdin, bytes.subarray(start, start + maxMessageBytes))
          if (start + maxMessageBytes >= bytes.length) channels.mark()
          await sent
        }
        if (signal.aborted || channels.isClosed) return
      }
      if (!this.#closesStdin) return
      // The process may end now. The API server loses whatever the node has yet to hand it, if we keep it waiting then.
      this.#isStdinClosed = true
      for (const output of [this.stdout, this.stderr]) output.deepen()
      channels.mark(1)
      await channels.send(channel.close, Buffer.of(channel.stdin))
    } catch (cause) {
      this.#stop.abort(callbackError('input', cause))
    }
  }

  /** Catches the usual false success, a kubelet that has gone. An answer proves nothing, and needs no right. */
  async #checkNode(): Promise<void> {
    const response = await this.#transport.request({
      path: `${this.#podPath}/log`,
      query: { container: this.#options.container, tailLines: 0 },
      headers: { accept: '*/*' },
      signal: this.#stop.signal,
      timeoutMs: nodeCheckMs,
    })
    await response.discard()
    if (response.status < 500) return
    throw new VigilError('VIGIL_CONNECTION_LOST', 'The server reported a success, but cannot reach the node.')
  }

  #explain(thrown: unknown, what: string): VigilError {
    const error = asNetworkError(this.#stop.signal.reason ?? thrown)
    if (notRunning.test(error.status?.message ?? '')) {
      const message = `Cannot ${what}. Its container is not running. Wait until it is, or see why it has ended.`
      return amend(error, { message, mayHaveApplied: false })
    }
    if (/OCI runtime exec failed/.test(error.status?.message ?? '')) this.#mayHaveStarted = false
    const verdict = this.#mayHaveStarted ? `The outcome of ${what} is unknown.` : `Cannot ${what}.`
    const said = error.status?.code === 400 ? withAdvice(error, 'Check option "container".') : error.message
    const lacksV5 = this.#closesStdin && /^The server answered 40[03]\b/.test(error.message) && !error.status?.reason
    const advice = lacksV5 ? ' Before Kubernetes 1.30, stdin cannot be closed: set closeStdin to false.' : ''
    return amend(error, { message: `${verdict} ${said}${advice}`, mayHaveApplied: this.#mayHaveStarted })
  }
}
