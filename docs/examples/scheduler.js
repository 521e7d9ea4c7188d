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
const pods = client.resource('pods')

/** Both writes below are safe to repeat: a second try that finds the work done fails with `doneCode`. */
async function insist(write, doneCode) {
  for (;;) {
    try {
      return await write()
    } catch (error) {
      if (error.code === doneCode) return
      if (!error.mayHaveApplied && !/CONNECT|THROTTLED|TIMEOUT/.test(error.code)) throw error
      await sleep(1000)
    }
  }
}

async function settle({ metadata: { name, deletionTimestamp, finalizers }, status }) {
  const ending = ['Succeeded', 'Failed'].includes(status.phase) ? status.phase : deletionTimestamp && 'Deleted'
  if (!ending || !finalizers?.includes(finalizer)) return
  if (!endings.has(name)) endings.set(name, ending)
  writeFileSync(`${file}.new`, JSON.stringify([...endings]), { flush: true })
  renameSync(`${file}.new`, file)
  const release = { metadata: { '$deleteFromPrimitiveList/finalizers': [finalizer] } }
  await insist(() => pods.patch({ namespace, name }, release, { type: 'strategic' }), 'VIGIL_NOT_FOUND')
  console.log(name, endings.get(name))
}

for (const name of jobs.filter(job => !endings.has(job))) {
  const metadata = { namespace, name, labels: { app: 'scheduler' }, finalizers: [finalizer] }
  const spec = { restartPolicy: 'Never', containers: [{ name: 'job', image: 'busybox', args: ['true'] }] }
  await insist(() => pods.create({ metadata, spec }), 'VIGIL_ALREADY_EXISTS')
}

const watch = client.watch('pods', { namespace, labelSelector: 'app=scheduler' })
for await (const event of watch) {
  if (event.type === 'SYNCED') console.log('synced:', event.cause)
  else if (event.type !== 'DELETED') await settle(event.object)
  if (watch.status.synced && jobs.every(job => endings.has(job))) break
}
await client.close()
