import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { realpath, rm } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { basename, dirname, join } from 'node:path'

// macOS takes 103 bytes, and Linux 107.
const maxSocketPathBytes = 103

/**
 * Takes a file for this process alone, and resolves to a function that lets it go, or to undefined if another has it.
 * The lock is a socket that listens. It ends with its process, however that dies, and no reused process id revives it.
 */
export async function lock(file: string): Promise<(() => void) | undefined> {
  const path = join(await realpath(dirname(file)), basename(file))
  const name = `kubevigil-${createHash('sha256').update(path).digest('hex').slice(0, 24)}`
  if (process.platform === 'win32') return listenAt(`\\\\.\\pipe\\${name}`)
  // Beside the file, containers that share its volume see it too. Not every file system can hold one.
  const beside = `${path}.kubevigil-lock`
  const elsewhere = (): Promise<(() => void) | undefined> => listenAt(`/tmp/${name}`)
  return Buffer.byteLength(beside) > maxSocketPathBytes ? elsewhere() : listenAt(beside).catch(elsewhere)
}

async function listenAt(address: string, mayBeLeftOver = true): Promise<(() => void) | undefined> {
  const server = createServer(socket => socket.destroy()).unref()
  try {
    await once(server.listen(address), 'listening')
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error
    if (!mayBeLeftOver || (await isHeld(address))) return undefined
    await rm(address, { force: true })
    return listenAt(address, false)
  }
  const release = (): void => void (process.off('exit', release), server.close())
  process.once('exit', release)
  return release
}

async function isHeld(address: string): Promise<boolean> {
  const socket = connect(address)
  try {
    await once(socket, 'connect')
    return true
  } catch (error) {
    return !['ECONNREFUSED', 'ENOENT'].includes((error as NodeJS.ErrnoException).code!)
  } finally {
    socket.destroy()
  }
}
