import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { until } from '../../spec/support/until.js'

/** A running program and what it has printed so far. It never outlives this process. */
export class Child {
  lines = []
  stderr = ''
  /** The exit code or the signal, once it has ended. */
  ending
  #process

  constructor([command, ...args], options) {
    const child = (this.#process = spawn(command, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] }))
    const kill = () => child.kill('SIGKILL')
    process.on('exit', kill).setMaxListeners(process.getMaxListeners() + 1)
    createInterface(child.stdout).on('line', line => this.lines.push(line))
    child.stderr.setEncoding('utf8').on('data', text => (this.stderr += text))
    child.on('error', error => (this.stderr += error.message))
    child.on('close', (code, signal) => (this.ending = code ?? signal))
  }

  signal(name) {
    this.#process.kill(name)
  }

  /** Fails at once if the program ends first. */
  async waitFor(condition, what) {
    await until(() => condition() || this.ending !== undefined, what).catch(() => {})
    if (condition()) return
    const state = this.ending === undefined ? 'is still running' : `ended with ${this.ending}`
    const output = [...this.lines.slice(-5), this.stderr.slice(-2000)].join('\n')
    throw new Error(`Waited in vain until ${what}. The program ${state}, and its output ends:\n${output}`)
  }

  async ended() {
    await this.waitFor(() => this.ending !== undefined, 'it exits by itself')
    return this.ending
  }
}
