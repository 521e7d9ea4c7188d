// etcd is driven through its JSON gateway, because KUBEBUILDER_ASSETS has no etcdctl.
import { once } from 'node:events'
import { cpSync, mkdtempSync, rmSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { json } from 'node:stream/consumers'
import { freePort } from './sandbox.js'

const encode = text => Buffer.from(text).toString('base64')
const decode = base64 => Buffer.from(base64, 'base64').toString()

export async function startEtcd(sandbox, command) {
  const url = `http://127.0.0.1:${await freePort()}`
  const peerUrl = `http://127.0.0.1:${await freePort()}`
  const dataFolder = join(sandbox.folder, 'etcd')

  async function post(path, body) {
    const outgoing = request(`${url}/v3/${path}`, { method: 'POST', agent: false }).end(JSON.stringify(body))
    const [response] = await once(outgoing, 'response')
    if (response.statusCode === 200) return response
    throw new Error(`etcd refused ${path}: ${JSON.stringify(await json(response))}`)
  }

  const revision = async () => Number((await json(await post('kv/range', { key: encode('/') }))).header.revision)

  const program = sandbox.program({
    name: 'etcd',
    command,
    args: [
      `--data-dir=${dataFolder}`,
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      // A lone member need not wait a second to elect itself.
      '--heartbeat-interval=20',
      '--election-timeout=100',
    ],
    isReady: revision,
  })
  await program.start()

  return {
    url,
    revision,

    /** Drops all history before now. */
    async compact() {
      // A write first, so that the revision is one that has not been compacted yet.
      const { header } = await json(await post('kv/put', { key: encode('/compacted'), value: '' }))
      await json(await post('kv/compaction', { revision: header.revision, physical: true }))
    },

    /** Copies the data while etcd is frozen, as a disk snapshot would, and returns the copy's path. */
    snapshot() {
      const copy = mkdtempSync(join(sandbox.folder, 'snapshot-'))
      program.pause()
      try {
        cpSync(dataFolder, copy, { recursive: true })
      } finally {
        program.resume()
      }
      return copy
    },

    async restore(snapshot) {
      await program.kill()
      rmSync(dataFolder, { recursive: true })
      cpSync(snapshot, dataFolder, { recursive: true })
      await program.start()
    },

    /** Calls back with each later write under a prefix that ends in "/". Resolves to a function that stops it. */
    async follow(prefix, onWrite) {
      const range = { key: encode(prefix), range_end: encode(prefix.replace(/\/$/, '0')) }
      const response = await post('watch', { create_request: { ...range, start_revision: (await revision()) + 1 } })
      const lines = createInterface({ input: response }).on('line', line => {
        const { result } = JSON.parse(line)
        if (!result || result.canceled) throw new Error(`etcd ended the watch of ${prefix}: ${line}`)
        for (const { type, kv } of result.events ?? []) {
          const value = type === 'DELETE' ? undefined : decode(kv.value)
          onWrite({ key: decode(kv.key).slice(prefix.length), revision: Number(kv.mod_revision), value })
        }
      })
      return () => {
        lines.close()
        response.destroy()
      }
    },
  }
}
