import { once } from 'node:events'
import { createClient } from 'kubevigil'
import { exec } from 'kubevigil/exec'
import { logs } from 'kubevigil/logs'
import { portForward } from 'kubevigil/port-forward'
import type { Job } from './main.js'

export default async function run(job: Job): Promise<void> {
  const { verb, name, command, labelSelector, input, output, port, announce } = job
  const client = await createClient()

  if (verb === 'logs') {
    for await (const event of logs(client, labelSelector ? { labelSelector } : { name })) {
      if (event.type === 'LINE' && !output.write(`${event.text}\n`)) await once(output, 'drain')
    }
  } else if (verb === 'exec') {
    const run = exec(client, { name, command, input })
    run.stdout.pipe(output, { end: false })
    process.exitCode = (await run.exited).exitCode
  } else {
    const forward = await portForward(client, { name, port, localPort: 0 })
    announce(forward.localPort)
    await forward.closed
  }
  await client.close()
}
