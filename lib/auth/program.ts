import { spawn } from 'node:child_process'
import { stat } from 'node:fs/promises'
import { onAbort } from '../api/signals.js'
import { pathsOf, type Surroundings } from '../config/surroundings.js'
import { isSandboxed, maxCredentialBytes } from '../config/text.js'

const graceMs = 1000
const sandboxAdvice = "the runtime's permissions forbid it. Allow reading the program, and starting child processes."

/** Where a command may be, in order. Our own PATH decides, where `spawn` would use the one the kubeconfig sets. */
export function programCandidates(command: string, around: Surroundings): string[] {
  const paths = pathsOf(around)
  const { PATH = '', PATHEXT = '.COM;.EXE;.BAT;.CMD' } = around.env
  const windows = around.platform === 'win32'
  const folders = (windows ? PATH.replaceAll('"', '') : PATH).split(paths.delimiter).filter(paths.isAbsolute)
  const stems = paths.isAbsolute(command) ? [command] : folders.map(folder => paths.join(folder, command))
  if (!windows) return stems
  const endings = [...(paths.extname(command) ? [''] : []), ...PATHEXT.toLowerCase().split(';').filter(Boolean)]
  return stems.flatMap(stem => endings.map(ending => stem + ending))
}

export async function findProgram(command: string, around: Surroundings): Promise<string | undefined> {
  let denied = false
  for (const candidate of programCandidates(command, around)) {
    try {
      // Not `access()`, which crashes Deno when it may not read the user id.
      const stats = await stat(candidate)
      if (stats.isFile() && (around.platform === 'win32' || stats.mode & 0o111)) return candidate
    } catch (thrown) {
      denied ||= isSandboxed(thrown)
    }
  }
  if (denied) throw new Error(sandboxAdvice)
  return undefined
}

export interface Run {
  program: string
  args: string[]
  env: Record<string, string | undefined>
  interactive: boolean
  signal: AbortSignal
}

/** Runs a program with no shell and our stderr, and gives its stdout. Errors leave out the arguments. */
export function runProgram({ program, args, env, interactive, signal }: Run): Promise<Uint8Array> {
  return new Promise<Uint8Array>((resolve, reject) => {
    signal.throwIfAborted()
    if (/\.(bat|cmd)$/i.test(program)) {
      throw new Error('a batch file needs a shell. Name the program that it starts, or "cmd" with the argument "/c".')
    }
    const child = spawn(program, args, { env, stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'] })
    child.on('error', reject)
    const end = (reason: unknown): void => {
      reject(reason)
      // Its own children may hold the pipe open.
      child.stdout?.destroy()
      // A polite signal first, so that a prompt can restore the terminal.
      if (child.kill()) setTimeout(() => child.kill('SIGKILL'), graceMs).unref?.()
    }
    const unsubscribe = onAbort(signal, () => end(signal.reason))
    const chunks: Buffer[] = []
    let size = 0
    child.stdout?.on('error', end).on('data', (chunk: Buffer) => {
      size += chunk.length
      if (size > maxCredentialBytes) end(new Error('it printed more than 1 MiB. Check that it is a credential plugin.'))
      else chunks.push(chunk)
    })
    child.on('close', (code, killer) => {
      unsubscribe()
      if (code === 0) return resolve(Buffer.concat(chunks))
      const ending = killer ? `was ended by ${killer}` : `exited with code ${code}`
      reject(new Error(`it ${ending}. See what it printed to stderr, or sign in again.`))
    })
  }).catch((thrown: NodeJS.ErrnoException) => {
    if (isSandboxed(thrown)) throw new Error(sandboxAdvice)
    // A system error carries the arguments in `spawnargs`.
    throw thrown.syscall ? new Error(`it could not be started (${thrown.code}). Check that it runs by hand.`) : thrown
  })
}
