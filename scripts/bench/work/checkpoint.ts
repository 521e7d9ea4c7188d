import { randomUUID } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout as delay } from 'node:timers/promises'
import type { Checkpoint, RawResponse, TransportRequest } from 'kubevigil'
import { startMeter } from '../meter.js'

const rounds = 3

function* listOf(count: number): Generator<string> {
  yield '{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":['
  for (let index = 0; index < count; index++) {
    const name = `checkout-gateway-${randomUUID().slice(0, 8)}-${index}`
    const metadata = { name, namespace: `team-${index % 40}`, uid: randomUUID(), resourceVersion: `${1e8 + index}` }
    yield `${index > 0 ? ',' : ''}${JSON.stringify({ metadata })}`
  }
  yield ']}'
}

/** Checkpoints of a synced watch, whose transport makes its objects up. Times are for one of three in a row. */
export default async function checkpoint(job: {
  count: number
  library?: string
  inChunks?: boolean
}): Promise<object> {
  const { createClient } = (await import(job.library ?? 'kubevigil')) as typeof import('kubevigil')
  async function* bodyOf(isWatch: unknown): AsyncGenerator<Uint8Array> {
    if (isWatch) await new Promise(() => {})
    for (const text of listOf(job.count)) yield Buffer.from(text)
  }
  const request = async ({ query }: TransportRequest): Promise<RawResponse> => ({
    status: 200,
    headers: {},
    body: bodyOf(query?.watch),
  })
  const watch = (await createClient({ transport: { request } })).watch('/api/v1/pods')
  while ((await watch.next()).value!.type !== 'SYNCED');

  const folder = mkdtempSync(join(tmpdir(), 'kubevigil-'))
  const file = join(folder, 'checkpoint')
  const delays = monitorEventLoopDelay({ resolution: 1 })
  delays.enable()
  await delay(5)
  const read = startMeter()
  let taken: Checkpoint | undefined
  for (let round = 0; round < rounds; round++) {
    if (job.inChunks) await writeFile(file, watch.checkpointChunks())
    else taken = watch.checkpoint()
    await delay(2)
  }
  const { wallMs, cpuMs } = read()
  const loopMaxMs = delays.max / 1e6
  taken ??= JSON.parse(readFileSync(file, 'utf8')) as Checkpoint
  rmSync(folder, { recursive: true })
  if (taken.scopes[0]!.objects.length !== job.count) throw new Error('It did not keep every object.')
  return { wallMs: wallMs / rounds, cpuMs: cpuMs / rounds, loopMaxMs }
}
