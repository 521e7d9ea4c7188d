import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { createClient } from 'kubevigil'
import { exec } from 'kubevigil/exec'
import { logs } from 'kubevigil/logs'

const [script, archive] = process.argv.slice(2)
const client = await createClient()
const { namespace } = client
const jobs = client.resource({ apiVersion: 'batch/v1', kind: 'Job' })

// An exec needs a running container, so a second one holds the files after the build has exited.
const shared = { image: 'busybox:1', volumeMounts: [{ name: 'out', mountPath: '/out' }] }
const containers = [
  { ...shared, name: 'build', command: ['sh', '-ec', script] },
  { ...shared, name: 'files', command: ['sleep', '3600'] },
]
const spec = { restartPolicy: 'Never', containers, volumes: [{ name: 'out', emptyDir: {} }] }
const job = await jobs.create({
  metadata: { generateName: 'build-', namespace },
  spec: { backoffLimit: 0, activeDeadlineSeconds: 3600, template: { spec } },
})

try {
  const labelSelector = `batch.kubernetes.io/controller-uid=${job.metadata.uid}`
  const isUp = pod => pod.status.containerStatuses?.some(({ name, started }) => name === 'files' && started)
  const { name } = (await client.waitFor('pods', { namespace, labelSelector, timeoutMs: 600_000 }, isUp)).metadata

  let exitCode = null
  for await (const event of logs(client, { name, container: 'build' })) {
    if (event.type === 'LINE') console.log(event.text)
    if (event.type === 'GAP') console.warn(`[lines may be missing: ${event.reason}]`)
    if (event.type !== 'ENDED') continue
    exitCode = event.exitCode
    break
  }
  if (exitCode !== 0) throw new Error(`The build failed, with exit code ${exitCode}.`)

  // If the connection is cut, this rejects: half an archive is never taken for a whole one.
  const tar = exec(client, { name, container: 'files', command: ['tar', 'c', '-C', '/out', '.'] })
  await pipeline(tar.stdout, createWriteStream(archive))
  if ((await tar.exited).exitCode !== 0) throw new Error('tar failed.')
} finally {
  await jobs.delete(job.metadata)
  await client.close()
}
