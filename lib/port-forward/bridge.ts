import type { Socket } from 'node:net'
import { VigilError } from '../api/errors.js'
import { printable } from '../api/status.js'
import type { Channels } from '../transport/upgrade/channels.js'

const channel = { data: 0, error: 1 }
// Each channel opens with the number of its port.
const prefixBytes = 2
// Pausing at Node's 16 KiB would stop the WebSocket after nearly every message.
const maxWaitingBytes = 512 * 1024

/** Carries one local connection. It resolves when the pod has ended it in good order, and rejects for a cut. */
export function bridge(socket: Socket, channels: Channels): Promise<void> {
  const prefixLeft = [prefixBytes, prefixBytes]
  return new Promise((resolve, reject) => {
    channels.listen({
      message(number, message) {
        const data = message.subarray(prefixLeft[number])
        prefixLeft[number] = Math.max(0, prefixLeft[number]! - message.length)
        if (data.length === 0) return
        if (number === channel.error)
          channels.close(new VigilError('VIGIL_SERVER', `The node said: ${printable(data.toString())}`))
        if (number === channel.data && !socket.write(data) && socket.writableLength > maxWaitingBytes) channels.pause()
      },
      closed: error => (error ? reject(error) : resolve()),
    })
    socket.on('drain', () => channels.resume())
    socket.on('data', data => {
      if (channels.isClosed) return
      socket.pause()
      void channels.send(channel.data, data).then(() => socket.resume())
    })
    // The protocol cannot pass on half a close, and the peer may still be waiting for an answer.
    if (socket.readableEnded) channels.closeWhenQuiet()
    socket.on('end', () => channels.closeWhenQuiet())
    socket.resume()
  })
}
