import { once } from 'node:events'
import { connect } from 'node:http2'
import { fileURLToPath } from 'node:url'
import { freePort, type Sandbox } from './sandbox.js'

/** What lies between one replica and etcd. */
export interface EtcdRelay {
  url: string
  readonly isCut: boolean
  /** No byte passes either way until `restore()`. */
  cut(): void
  restore(): void
  /** Changes reach the replica's watch cache this much later. Its reads and writes are as quick as ever. */
  delayCache(ms: number): Promise<void>
}

/** A process of its own, so that it can be frozen, and so that a spec which blocks does not block the cluster. */
export async function startEtcdRelay(
  sandbox: Sandbox,
  { etcdUrl, readsFromCache }: { etcdUrl: string; readsFromCache: boolean },
): Promise<EtcdRelay> {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`

  async function delayCache(ms: number): Promise<void> {
    const session = connect(url).on('error', () => {})
    try {
      await once(session.request({ ':path': `/delay/${ms}` }), 'response')
    } finally {
      session.destroy()
    }
  }

  const script = fileURLToPath(new URL('etcd-relay-process.ts', import.meta.url))
  const program = sandbox.program({
    name: `etcd-relay-${port}`,
    command: process.execPath,
    args: ['--import=tsx', script, String(port), etcdUrl, readsFromCache ? 'current' : 'unchanged'],
    isReady: () => delayCache(0).then(() => true),
  })
  await program.start()
  return {
    url,
    get isCut() {
      return program.state === 'paused'
    },
    cut: () => program.pause(),
    restore: () => program.resume(),
    delayCache,
  }
}
