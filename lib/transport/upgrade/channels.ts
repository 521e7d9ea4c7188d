/**
 * A WebSocket in Kubernetes' channel protocol, where a message's first byte names its stream.
 *
 * It pings only after silence, and never while it is paused: a ping that reaches a server which has already closed
 * draws a reset, and that drops the output still on its way. A server answers no ping while the process leaves input
 * unread, so silence is no verdict until a pong has shown that all input was taken.
 */
import type { Socket } from 'node:net'
import type { WebSocket } from 'ws'
import type { Clock } from '../../api/clock.js'
import { VigilError } from '../../api/errors.js'

export interface Listener {
  message(channel: number, data: Buffer): void
  /** Called once, after the last message. There is no error if the server closed in good order, or we did. */
  closed(error?: VigilError): void
}

// Counted in ticks, so that time in which the event loop was blocked is not the server's silence.
const tickMs = 1000
const pingAtTick = 3
const deadAtTick = 8
const normalClosure = 1000

export class Channels {
  readonly #webSocket: WebSocket
  readonly #socket: Socket
  readonly #clock: Clock
  #listener: Listener | undefined
  /** What came before there was a listener: no more than one read of the socket. */
  #early: Buffer[] = []
  #end: { error?: VigilError } | undefined
  #cause: VigilError | undefined
  #onClosed: (() => void) | undefined
  #cancelTimer: (() => void) | undefined
  #bytesRead = 0
  #silentTicks = 0
  /** Messages sent, and how many of them the server is known to have taken. */
  #sent = 0
  #taken = 0
  #isAsking = false
  #closesWhenQuiet = false

  constructor(webSocket: WebSocket, socket: Socket, clock: Clock) {
    this.#webSocket = webSocket
    this.#socket = socket
    this.#clock = clock
    webSocket.on('open', () => webSocket.pause())
    webSocket.on('message', (message: Buffer) => this.#receive(message))
    webSocket.on('pong', data => {
      this.#taken = Math.max(this.#taken, Number(data.toString()) || 0)
      this.#isAsking = false
    })
    webSocket.on('close', code => {
      const cut = new VigilError('VIGIL_CONNECTION_LOST', 'The connection was cut.', { cause: this.#cause })
      this.close(code === normalClosure ? undefined : cut)
    })
  }

  get isClosed(): boolean {
    return this.#end !== undefined
  }

  listen(listener: Listener): void {
    this.#listener = listener
    this.resume()
    for (const message of this.#early.splice(0)) listener.message(message[0]!, message.subarray(1))
    if (this.#end) listener.closed(this.#end.error)
    else this.#tick()
  }

  /** Resolves once the system has taken the message, or the connection has ended. */
  send(channel: number, data: Uint8Array): Promise<void> {
    this.#sent++
    return new Promise(resolve => this.#webSocket.send(Buffer.concat([Buffer.of(channel), data]), () => resolve()))
  }

  /** Sends a ping right behind what has been sent. `ahead` counts messages that are about to follow and cannot block. */
  mark(ahead = 0): void {
    this.#webSocket.ping(String(this.#sent + ahead), undefined, () => {})
  }

  pause(): void {
    this.#webSocket.pause()
    this.#silentTicks = 0
  }

  resume(): void {
    this.#webSocket.resume()
  }

  /** Closes once the server has taken all that was sent, and has then been silent for a second. */
  closeWhenQuiet(): void {
    this.#closesWhenQuiet = true
    this.#silentTicks = 0
  }

  /** The connection under it has failed. Messages that had arrived still come first, unless the program ended it. */
  fail(error: VigilError): void {
    this.#cause = error
    if (error.code === 'VIGIL_ABORTED' || error.code === 'VIGIL_CLOSED') this.close(error)
  }

  whenClosed(callback: () => void): void {
    if (this.#end) callback()
    else this.#onClosed = callback
  }

  close(error?: VigilError): void {
    if (this.#end) return
    this.#end = { error }
    this.#cancelTimer?.()
    this.#onClosed?.()
    this.#listener?.closed(error)
  }

  #receive(message: Buffer): void {
    if (this.#end || message.length === 0) return
    if (this.#listener) this.#listener.message(message[0]!, message.subarray(1))
    else this.#early.push(message)
  }

  #tick(): void {
    const { bytesRead } = this.#socket
    const isSilent = bytesRead === this.#bytesRead && !this.#webSocket.isPaused
    this.#bytesRead = bytesRead
    this.#silentTicks = isSilent ? this.#silentTicks + 1 : 0
    const isAllTaken = this.#taken >= this.#sent
    if (isAllTaken && this.#closesWhenQuiet && this.#silentTicks >= 2) return this.close()
    if (!isAllTaken && this.#isAsking) this.#silentTicks = 0
    if (isAllTaken && this.#silentTicks >= deadAtTick) {
      const message = `The server sent nothing for ${deadAtTick * tickMs} ms, not even an answer to a ping.`
      return this.close(new VigilError('VIGIL_CONNECTION_DEAD', message))
    }
    const isDue = this.#silentTicks >= (this.#closesWhenQuiet && !isAllTaken ? 1 : pingAtTick)
    if (isDue && !this.#isAsking && this.#webSocket.bufferedAmount === 0) {
      this.#isAsking = true
      this.mark()
    }
    this.#cancelTimer = this.#clock.setTimer(() => this.#tick(), tickMs)
  }
}
