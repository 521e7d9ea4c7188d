// node scheduler.js endings.json job-1 job-2 ...
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from 'kubevigil'

const [file, ...jobs] = process.argv.slice(2)
const endings = new Map(existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : [])
// A watch cannot see what came and went while it was away. A finalizer keeps each pod until its ending is on disk.
const finalizer = 'example.com/scheduler'

const client = await createClient()
const { namespace } = client
const pods = await client.resolve('pods')

async function send(request) {
  for (;;) {
    try {
      return await (await client.transport.request(request)).json()
    } catch (error) {
      const code = error.status?.code
      if (code === 409 || (code === 404 && request.method === 'PATCH')) return // An earlier try did it.
      if (code < 500 && code !== 429) throw error
      await sleep(error.retryAfterMs ?? 1000)
    }
  }
}

async function settle({ metadata: { name, deletionTimestamp, finalizers }, status }) {
  const ending = ['Succeeded', 'Failed'].includes(status.phase) ? status.phase : deletionTimestamp && 'Deleted'
  if (!ending || !finalizers?.includes(finalizer)) return
  if (!endings.has(name)) endings.set(name, ending)
  writeFileSync(`${file}.new`, JSON.stringify([...endings]), { flush: true })
  renameSync(`${file}.new`, file)
  await send({
    method: 'PATCH',
    path: pods.path({ namespace, name }),
    headers: { 'content-type': 'application/strategic-merge-patch+json' },
    body: { metadata: { '$deleteFromPrimitiveList/finalizers': [finalizer] } },
  })
  console.log(name, endings.get(name))
}

for (const name of jobs.filter(job => !endings.has(job))) {
  const metadata = { name, labels: { app: 'scheduler' }, finalizers: [finalizer] }
  const spec = { restartPolicy: 'Never', containers: [{ name: 'job', image: 'busybox', args: ['true'] }] }
  await send({ method: 'POST', path: pods.path({ namespace }), body: { metadata, spec } })
}

const watch = client.watch('pods', { namespace, labelSelector: 'app=scheduler' })
for await (const event of watch) {
  if (event.type === 'SYNCED') console.log('synced:', event.cause)
  else if (event.type !== 'DELETED') await settle(event.object)
  if (watch.status.synced && jobs.every(job => endings.has(job))) break
}
await client.close()
