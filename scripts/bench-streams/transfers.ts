// Bytes through exec and port-forward, each way: the rate, the client's CPU time and its peak memory.
import { once } from 'node:events'
import type { Readable, Writable } from 'node:stream'
import { setTimeout as delay } from 'node:timers/promises'
import { median, printTargets } from '../bench/report.js'
import type { RealNode } from '../real-node/node.js'
import { runPod } from '../real-node/workloads.js'
import { byClient, type ClientName, clients, Subject } from './subject.js'

interface Transfer {
  readonly by: 'exec' | 'port-forward'
  readonly way: 'out' | 'in'
  readonly megabytes: number
  /** How long the receiver reads nothing. */
  readonly pauseSeconds: number
}

type Figures = Record<'rate' | 'cpuMs' | 'peakMiB', number>

const block = Buffer.alloc(50_000)
const transfers: Transfer[] = (['out', 'in'] as const).flatMap(way => [
  { by: 'exec', way, megabytes: 200, pauseSeconds: 0 },
  { by: 'port-forward', way, megabytes: 200, pauseSeconds: 0 },
  { by: 'exec', way, megabytes: 100, pauseSeconds: 5 },
  { by: 'exec', way, megabytes: 400, pauseSeconds: 5 },
])

const blocksOf = ({ megabytes }: Transfer): number => (megabytes * 1e6) / block.length

/** It sends one byte when it is ready, and for `in` another when it has taken everything. */
function scriptOf(transfer: Transfer): string {
  const copy = `dd bs=${block.length} count=${blocksOf(transfer)} iflag=fullblock status=none`
  const work =
    transfer.way === 'out' ? `${copy} </dev/zero` : `sleep ${transfer.pauseSeconds}; ${copy} >/dev/null; echo`
  return `echo; ${work}; sleep 20`
}

async function take(source: Readable, bytes: number): Promise<void> {
  for (let left = bytes; left > 0;) {
    const chunk: Buffer | null = source.read(bytes === 1 ? 1 : undefined)
    if (chunk) left -= chunk.length
    else await once(source, 'readable', { signal: AbortSignal.timeout(60_000) })
  }
}

async function measure(node: RealNode, client: ClientName, transfer: Transfer, port: number): Promise<Figures> {
  const stdin = transfer.way === 'in' ? ['--stdin'] : []
  const words = transfer.by === 'exec' ? [...stdin, '--', 'sh', '-c', scriptOf(transfer)] : [`:${port}`]
  const subject = new Subject(node, client, [transfer.by, 'transfers', ...words])
  const socket = transfer.by === 'exec' ? undefined : await subject.listen().dial()
  const [source, sink]: [Readable, Writable] = [socket ?? subject.child.stdout, socket ?? subject.child.stdin]
  try {
    await take(source, 1)
    const [startedAt, cpuBefore] = [performance.now(), subject.cpuMs]
    if (transfer.way === 'out') await delay(transfer.pauseSeconds * 1000)
    else for (let left = blocksOf(transfer); left > 0; left--) if (!sink.write(block)) await once(sink, 'drain')
    await take(source, transfer.way === 'out' ? transfer.megabytes * 1e6 : 1)
    const rate = (transfer.megabytes * 1000) / (performance.now() - startedAt)
    return { rate, cpuMs: subject.cpuMs - cpuBefore, peakMiB: subject.peakMiB }
  } finally {
    socket?.destroy()
    await subject.stop()
  }
}

export async function benchTransfers(node: RealNode, rounds: number): Promise<void> {
  const portOf = (transfer: Transfer): number => 1000 + transfers.indexOf(transfer)
  const listeners = transfers.map(each => `nc -ll -p ${portOf(each)} -e sh -c '${scriptOf(each)}' &`)
  await runPod(node, 'transfers', `${listeners.join(' ')} wait`)
  const rows: Record<string, object> = {}
  const targets = []
  for (const transfer of transfers) {
    const { by, way, megabytes, pauseSeconds } = transfer
    const results: Record<ClientName, Figures[]> = { kubevigil: [], 'client-node': [], kubectl: [] }
    for (let round = 0; round < (pauseSeconds ? 1 : rounds); round++) {
      for (const turn of clients.keys()) {
        const client = clients[(round + turn) % clients.length]!
        results[client].push(await measure(node, client, transfer, portOf(transfer)))
      }
    }
    const title = `${by}, ${megabytes} MB ${way}${pauseSeconds ? `, unread for ${pauseSeconds} s` : ''}`
    const cell = (client: ClientName): string => {
      const figure = (name: keyof Figures): string => median(results[client].map(each => each[name])).toFixed(0)
      return `${pauseSeconds ? '' : `${figure('rate')} MB/s, ${figure('cpuMs')} CPU ms, `}${figure('peakMiB')} MiB`
    }
    rows[title] = byClient(clients.map(cell))
    const values = results.kubevigil.map(({ rate }, round) => rate / results['client-node'][round]!.rate)
    if (!pauseSeconds) targets.push({ claim: `${title}: rate over client-node's`, values, atLeast: 0.9 })
  }
  console.table(rows)
  printTargets(targets)
}
