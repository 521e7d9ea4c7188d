import { once } from 'node:events'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import { type Clock, sleep, systemClock } from '../api/clock.js'
import { abortedError, amend, asNetworkError, invalidOption, messageOf } from '../api/errors.js'
import { aFunction, anObject, aSignal, aString, aText, checkOptions, either, type Rule } from '../api/options.js'
import { pathSegment } from '../api/paths.js'
import { isHopeless } from '../api/retry.js'
import { onAbort, orAbort } from '../api/signals.js'
import type { Client } from '../client/client.js'
import type { Channels } from '../transport/upgrade/channels.js'
import { openChannels } from '../transport/upgrade/open.js'
import { Reporter } from '../watch/status/reporter.js'
import { bridge } from './bridge.js'
import { Targets } from './targets.js'
import type { PortForward, PortForwardOptions } from './types.js'

const maxConnections = 1000
// How long a new connection waits for a pod that is ready and can be reached.
const patienceMs = 10_000
const retryMs = 250

const aPort = (least: number): Rule => [
  `a port from ${least} to 65,535`,
  value => Number.isInteger(value) && (value as number) >= least && (value as number) < 2 ** 16,
]

const rules: Record<keyof PortForwardOptions, Rule> = {
  namespace: aText,
  name: aText,
  service: aText,
  labelSelector: aString,
  port: either(aPort(1), ["a port's name", value => typeof value === 'string' && /[a-z]/.test(value)]),
  localPort: aPort(0),
  address: aText,
  signal: aSignal,
  onError: aFunction,
  clock: anObject,
}

/** Listens on a local port, and carries each connection to a pod over a WebSocket of its own. */
export async function portForward(client: Client, options: PortForwardOptions): Promise<PortForward> {
  if (!client?.transport) throw invalidOption('portForward() takes a client first. Await createClient().')
  checkOptions('portForward', options, rules)
  const { name, service, labelSelector, port, signal } = options
  if ([name, service, labelSelector].filter(each => each !== undefined).length !== 1 || port === undefined) {
    throw invalidOption('portForward() needs "port", and one of "name", "service" and "labelSelector".')
  }
  const forward = new Forward(client, options)
  try {
    await forward.start()
    return forward
  } catch (error) {
    await forward.close()
    throw signal?.aborted ? abortedError(signal) : error
  }
}

class Forward implements PortForward {
  address = ''
  localPort = 0
  readonly closed: Promise<void>
  readonly #client: Client
  readonly #options: PortForwardOptions & { namespace: string }
  readonly #clock: Clock
  readonly #targets: Targets
  readonly #reporter: Reporter
  readonly #sockets = new Set<Socket>()
  readonly #server = createServer({ allowHalfOpen: true, pauseOnConnect: true, noDelay: true })
  readonly #stop = new AbortController()

  constructor(client: Client, options: PortForwardOptions) {
    this.#client = client
    this.#options = { ...options, namespace: options.namespace ?? client.namespace }
    this.#clock = options.clock ?? systemClock
    this.#reporter = new Reporter(options.onError, client.transport.host, this.#clock, () => 'watching')
    this.#targets = new Targets(client, this.#options)
    this.#server.maxConnections = maxConnections
    this.#server.on('connection', socket => void this.#serve(socket))
    this.closed = once(this.#stop.signal, 'abort').then(() => this.#shutDown())
  }

  get connections(): number {
    return this.#sockets.size
  }

  async start(): Promise<void> {
    const { port, localPort = typeof port === 'number' ? port : 0, address = '127.0.0.1', signal } = this.#options
    await orAbort(this.#targets.check(), signal)
    try {
      await once(this.#server.listen(localPort, address), 'listening')
    } catch (cause) {
      const advice = 'Choose another localPort, or 0 for a free one, and an address of this machine.'
      throw amend(invalidOption(`Cannot listen: ${messageOf(cause)}. ${advice}`), { cause })
    }
    ;({ address: this.address, port: this.localPort } = this.#server.address() as AddressInfo)
    this.#server.on('error', error => this.#report(error))
    const close = (): void => this.#stop.abort()
    this.#targets.closed().then(close, close)
    onAbort(this.#stop.signal, onAbort(signal, close))
  }

  close(): Promise<void> {
    this.#stop.abort()
    return this.closed
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  async #shutDown(): Promise<void> {
    for (const socket of this.#sockets) reset(socket)
    await Promise.all([this.#targets.close(), new Promise(resolve => this.#server.close(resolve))])
  }

  async #serve(socket: Socket): Promise<void> {
    const gone = new AbortController()
    this.#sockets.add(socket)
    socket.on('error', () => {})
    socket.on('close', () => {
      this.#sockets.delete(socket)
      gone.abort()
    })
    try {
      await bridge(socket, await this.#connect(gone.signal))
      socket.end()
    } catch (error) {
      if (!gone.signal.aborted && !this.#stop.signal.aborted) this.#report(error)
      // An orderly end would pass for the pod's own.
      reset(socket)
    }
  }

  /** No byte has left the local connection yet, so it is safe to try again, and with another pod. */
  async #connect(signal: AbortSignal): Promise<Channels> {
    const clock = this.#clock
    const giveUpAt = clock.now() + patienceMs
    for (let attempt = 1; ; attempt++) {
      try {
        const { pod, port } = await this.#targets.next()
        const path = `/api/v1/namespaces/${pathSegment('namespace', this.#options.namespace)}/pods/${pathSegment('name', pod)}/portforward`
        return await openChannels(this.#client.transport, {
          path,
          query: { ports: port },
          protocol: 'v4.channel.k8s.io',
          signal,
          clock,
        })
      } catch (thrown) {
        const error = asNetworkError(thrown)
        // A pod that has just gone or not yet started is refused with these.
        const mayPass = !isHopeless(error) || error.code === 'VIGIL_NOT_FOUND' || error.code === 'VIGIL_BAD_REQUEST'
        if (!mayPass || signal.aborted || clock.now() >= giveUpAt) throw error
        await sleep(clock, Math.min(error.retryAfterMs ?? retryMs * Math.min(attempt, 4), patienceMs), signal)
      }
    }
  }

  #report(thrown: unknown): void {
    const cause = asNetworkError(thrown)
    const error = amend(cause, { message: `A connection to port ${this.#options.port} failed. ${cause.message}` })
    if (this.#options.onError) this.#reporter.failure(error)
    else this.#reporter.warnIfUnheard(error)
  }
}

function reset(socket: Socket): void {
  // Node cannot reset a socket that is shutting down.
  if (socket.destroyed || socket.writableEnded) socket.destroy()
  else socket.resetAndDestroy()
}
