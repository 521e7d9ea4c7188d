import { text } from 'node:stream/consumers'
import { createClient } from 'kubevigil'
import { exec } from 'kubevigil/exec'

const client = await createClient()
const run = exec(client, { name: process.argv[2], command: ['sort'], input: 'pear\napple\n' })
console.log(await text(run.stdout))
const { exitCode, confirmed } = await run.exited // rejects if the outcome is unknown
console.log(`exit code ${exitCode}${confirmed ? '' : ', unconfirmed'}`)
await client.close()
