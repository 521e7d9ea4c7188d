import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { npmCommand } from '../build/install.js'

/** Resolves to the program's output. A failure throws with all that it printed. */
export async function run(command, args, options) {
  try {
    return await promisify(execFile)(command, args, { timeout: 300_000, killSignal: 'SIGKILL', ...options })
  } catch (error) {
    error.message += error.killed ? `It did not end in time.\n${error.stdout}` : (error.stdout ?? '')
    throw error
  }
}

export function npm(args, cwd) {
  return run(...npmCommand([...args, '--prefer-offline', '--no-audit', '--no-fund']), { cwd })
}

/** Prints whether the claim holds, and fails the process at its end if not. Later claims are still checked. */
export async function claim(text, check) {
  try {
    await check()
    console.log(`ok      ${text}`)
    return true
  } catch (error) {
    console.log(`FAILED  ${text}\n${error.message.replace(/^/gm, '        ')}`)
    process.exitCode = 1
    return false
  }
}
