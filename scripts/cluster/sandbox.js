import { spawn } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

const startDeadlineMs = 120_000

/** A temporary folder and the programs that work in it. Neither outlives this process, even after `kill -9`. */
export class Sandbox {
  folder = mkdtempSync(join(tmpdir(), 'kubevigil-cluster-'))
  #programs = []
  #closed
  #reaper = spawn(process.execPath, [fileURLToPath(new URL('reaper.js', import.meta.url)), this.folder], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  })

  constructor() {
    this.#reaper.unref()
    this.#reaper.stdin.unref()
  }

  /** Writes a private file and returns its path. */
  write(name, text) {
    const path = join(this.folder, name)
    writeFileSync(path, text, { mode: 0o600 })
    return path
  }

  /** A program, not yet started, that is ready once `isReady` resolves to true. */
  program({ name, command, args, isReady }) {
    const log = join(this.folder, `${name}.log`)
    const program = new Program({ name, command, args, isReady, log, ledger: this.#reaper.stdin })
    this.#programs.push(program)
    return program
  }

  close() {
    return (this.#closed ??= this.#close())
  }

  async #close() {
    await Promise.all(this.#programs.map(program => program.kill()))
    this.#reaper.ref()
    this.#reaper.stdin.end()
    await once(this.#reaper, 'exit')
  }
}

class Program {
  /** One of stopped, starting, ready, paused and stopping. */
  state = 'stopped'
  #settings
  #child
  #exited

  constructor(settings) {
    this.#settings = settings
  }

  get pid() {
    return this.#child?.pid
  }

  /** Everything that it has printed, over all of its runs. */
  log() {
    return readFileSync(this.#settings.log, 'utf8')
  }

  async start() {
    const { name, isReady } = this.#settings
    if (this.#child) throw new Error(`${name} is running already.`)
    await this.#spawn()
    const giveUpAt = performance.now() + startDeadlineMs
    while (!(await isReady().catch(() => false))) {
      if (!this.#child || performance.now() > giveUpAt) {
        throw new Error(`${name} did not start. Its log ends:\n${this.log().slice(-3000)}`)
      }
      await delay(50)
    }
    this.state = 'ready'
  }

  /** SIGTERM, then SIGKILL after the grace period, as the kubelet does it. */
  async stop({ graceMs = 3000 } = {}) {
    const timer = setTimeout(() => this.kill(), graceMs)
    this.#signal('SIGCONT', 'stopping')
    this.#signal('SIGTERM', 'stopping')
    await this.#exited
    clearTimeout(timer)
  }

  async kill() {
    this.#signal('SIGKILL', 'stopping')
    await this.#exited
  }

  pause() {
    this.#signal('SIGSTOP', 'paused')
  }

  resume() {
    this.#signal('SIGCONT', 'ready')
  }

  async restart(options) {
    await this.stop(options)
    await this.start()
  }

  #signal(signal, state) {
    if (this.#child?.kill(signal)) this.state = state
  }

  async #spawn() {
    const { command, args, log, ledger } = this.#settings
    const output = openSync(log, 'a')
    // With no environment, no proxy variable or ETCD_* setting of the user's applies.
    const child = spawn(command, args, { stdio: ['ignore', output, output], env: {} })
    closeSync(output)
    if (child.pid === undefined) throw (await once(child, 'error'))[0]
    ledger.write(`+${child.pid}\n`)
    this.#child = child
    this.state = 'starting'
    this.#exited = once(child, 'exit').then(() => {
      ledger.write(`-${child.pid}\n`)
      this.#child = undefined
      this.state = 'stopped'
    })
  }
}

const portsGiven = new Set()

/** Below the range of outgoing connections, so none of those can take the port while its server restarts. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000)
    if (portsGiven.has(port)) continue
    portsGiven.add(port)
    const server = createServer().listen(port, '127.0.0.1')
    try {
      await once(server, 'listening')
    } catch (error) {
      if (error.code === 'EADDRINUSE') continue
      throw error
    }
    await once(server.close(), 'close')
    return port
  }
}
