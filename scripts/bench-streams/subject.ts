// One client in a process of its own. It is measured from outside, so kubectl is measured as the others are.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { readdirSync, readFileSync, readlinkSync } from 'node:fs'
import { connect, type Socket } from 'node:net'
import { fileURLToPath } from 'node:url'
import { until } from '../../spec/support/until.js'
import { modernNode } from '../cluster/tools.js'
import type { RealNode } from '../real-node/node.js'

export const clients = ['kubevigil', 'client-node', 'kubectl'] as const
export type ClientName = (typeof clients)[number]

export const byClient = (values: unknown[]): object =>
  Object.fromEntries(clients.map((client, index) => [client, values[index]]))

const msPerTick = 10

export class Subject {
  readonly child: ChildProcessWithoutNullStreams
  /** What it has printed since `listen()`. */
  text = ''
  stderr = ''
  exitCode: number | null | undefined

  /** `words` are kubectl's. */
  constructor(node: RealNode, client: ClientName, words: string[], kubeconfig: string = node.kubeconfig) {
    const script = fileURLToPath(new URL('clients/main.ts', import.meta.url))
    const [program, ...args] = client === 'kubectl' ? [node.kubectl] : [modernNode(), script, client]
    this.child = spawn(program!, [...args, ...words], { env: { KUBECONFIG: kubeconfig, HOME: node.folder } })
    this.child.stdin.on('error', () => {})
    this.child.stderr.on('data', chunk => (this.stderr = (this.stderr + chunk).slice(-2000)))
    this.child.on('close', code => (this.exitCode = code))
  }

  listen(): this {
    this.child.stdout.on('data', chunk => (this.text += chunk))
    return this
  }

  async says(wanted: string): Promise<void> {
    await until(() => this.text.includes(wanted) || this.exitCode !== undefined, `it says ${wanted}`)
    if (!this.text.includes(wanted)) throw new Error(`${this.child.spawnargs.join(' ')} ended: ${this.stderr}`)
  }

  /** A connection to the port that it forwards. */
  async dial(): Promise<Socket> {
    await this.says(' ->')
    return connect(Number(/127\.0\.0\.1:(\d+)/.exec(this.text)![1]), '127.0.0.1').on('error', () => {})
  }

  get cpuMs(): number {
    const [user, system] = this.#read('stat').split(') ')[1]!.split(' ').slice(11)
    return (Number(user) + Number(system)) * msPerTick
  }

  get peakMiB(): number {
    return Number(/VmHWM:\s*(\d+)/.exec(this.#read('status'))?.[1]) / 1024
  }

  get connections(): number {
    const folder = `/proc/${this.child.pid}/fd`
    const files = new Set(readdirSync(folder).map(name => readlinkSync(`${folder}/${name}`)))
    const rows = this.#read('net/tcp').split('\n')
    return rows.filter(row => files.has(`socket:[${row.trim().split(/\s+/)[9]}]`)).length
  }

  async stop(): Promise<void> {
    this.child.kill('SIGKILL')
    this.child.stdout.resume()
    await until(() => this.exitCode !== undefined)
  }

  #read(name: string): string {
    return readFileSync(`/proc/${this.child.pid}/${name}`, 'utf8')
  }
}
