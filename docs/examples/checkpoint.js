import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { createClient } from 'kubevigil'

const file = process.argv[2]
const resumeFrom = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined

const client = await createClient()
const watch = client.watch('pods', { resumeFrom })
const saving = setInterval(() => {
  writeFileSync(`${file}.new`, JSON.stringify(watch.checkpoint()), { flush: true })
  renameSync(`${file}.new`, file)
}, 1000)

for await (const event of watch) console.log(event.type, event.object?.metadata.name ?? event.cause)
clearInterval(saving)
