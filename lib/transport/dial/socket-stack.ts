import type { EventEmitter } from 'node:events'
import { connect, type Socket } from 'node:net'
import { portOf } from './proxy-choice.js'
import type { Route } from './route.js'

type Layer = EventEmitter & { destroy(): unknown; ref?(): unknown; unref?(): unknown }

const keepAliveMs = 15_000

/** One TCP connection and all that is stacked on it: TLS, a tunnel, a session. They fail and are destroyed as one. */
export class SocketStack {
  readonly route: Route
  readonly address: string
  readonly port: number
  readonly tcp: Socket
  readonly #layers: Layer[] = []
  #failure: Error | undefined
  #keepsProcessAlive = true
  /** Told once, before the layers are destroyed. */
  onBreak: ((cause: Error) => void) | undefined

  constructor(route: Route, address: string) {
    this.route = route
    this.address = address
    this.port = portOf(route.proxy ?? route.url)
    this.tcp = this.add(connect({ host: address, port: this.port, noDelay: true }).setKeepAlive(true, keepAliveMs))
  }

  get broken(): boolean {
    return this.#failure !== undefined
  }

  add<T extends Layer>(layer: T): T {
    this.#layers.unshift(layer)
    layer.on('error', (error: Error) => this.destroy(error))
    // An upper layer may still hold bytes, or a better reason, when a lower one closes.
    layer.on('close', () => this.broken || setImmediate(() => this.destroy()))
    if (!this.#keepsProcessAlive) layer.unref?.()
    if (!this.#failure) return layer
    layer.destroy()
    throw this.#failure
  }

  keepProcessAlive(keep: boolean): void {
    this.#keepsProcessAlive = keep
    if (this.broken) return
    for (const layer of this.#layers) layer[keep ? 'ref' : 'unref']?.()
  }

  /** One step of the dial. It fails as soon as any layer does. */
  step<T>(start: (resolve: (value: T) => void, reject: (error: unknown) => void) => unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#failure) return reject(this.#failure)
      this.onBreak = reject
      start(resolve, reject)
    })
  }

  async reach<T extends EventEmitter>(layer: T, event: string): Promise<T> {
    await this.step(resolve => layer.once(event, resolve))
    return layer
  }

  /**
   * When a reset meets a write that node:http2 makes during a read, Node swallows the error and stops reading, with no
   * event. Only the system still knows, and the public `remoteAddress` does not ask it twice.
   */
  checkForReset(): void {
    if (process.versions.bun || process.versions.deno) return
    const { _handle: handle } = this.tcp as { _handle?: { getpeername?(out: object): number } | null }
    if (handle?.getpeername?.({})) setImmediate(() => this.destroy(new Error('the connection was reset')))
  }

  /** Never waits for the peer: a graceful close of a dead connection would last for ever. */
  destroy(cause = new Error('the connection closed')): void {
    if (this.#failure) return
    this.#failure = cause
    this.onBreak?.(cause)
    for (const layer of this.#layers) layer.destroy()
  }
}
