import { readFile, rename, writeFile } from 'node:fs/promises'
import { setTimeout as delay } from 'node:timers/promises'
import { createClient } from 'kubevigil'

const file = process.argv[2]
const saved = await readFile(file, 'utf8').catch(error => (error.code === 'ENOENT' ? undefined : Promise.reject(error)))

const client = await createClient()
const watch = client.watch('pods', { resumeFrom: saved && JSON.parse(saved) })

async function keepSaving() {
  while (watch.status.phase !== 'stopped') {
    await delay(1000)
    await writeFile(`${file}.new`, watch.checkpointChunks(), { flush: true })
    await rename(`${file}.new`, file)
  }
}
void keepSaving()

for await (const event of watch) console.log(event.type, event.object?.metadata.name ?? event.cause)
