import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { until } from '../support/until.js'

/** Runs a program as a user would: in a process of its own, with no loader and only the variables given. */
export function runProgram(t, url, { args = [], env = {}, node = process.execPath } = {}) {
  const child = spawn(node, [fileURLToPath(url), ...args], { env })
  const lines = []
  let ended = false
  const program = {
    lines,
    stderr: '',
    /** Resolves to the exit code, or to the signal. */
    exit: once(child, 'close').then(([code, signal]) => ((ended = true), code ?? signal)),
    tell: line => child.stdin.write(`${line}\n`),
    closeInput: () => child.stdin.end(),
    signal: name => child.kill(name),
    kill: () => (child.kill('SIGKILL'), program.exit),

    /** Waits for a line that equals the text or matches the pattern. */
    async says(wanted) {
      const find = () => lines.find(line => (typeof wanted === 'string' ? line === wanted : wanted.test(line)))
      await until(() => find() || ended).catch(() => {})
      if (find()) return find()
      throw new Error(`It never said ${wanted}. It said:\n${lines.join('\n')}\n${program.stderr}`)
    },
  }
  createInterface(child.stdout).on('line', line => lines.push(line))
  child.stderr.on('data', chunk => (program.stderr += chunk))
  t.teardown(program.kill)
  return program
}

/** Variables with which Node 20 runs TypeScript, as later releases do by themselves. */
export const typeScript = { NODE_OPTIONS: '--import=tsx' }
