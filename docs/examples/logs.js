import { createClient } from 'kubevigil'
import { logs } from 'kubevigil/logs'

const client = await createClient()
const labelSelector = `job-name=${process.argv[2]}`
const pod = await client.waitFor('pods', { namespace: client.namespace, labelSelector }, () => true)
for await (const event of logs(client, { name: pod.metadata.name })) {
  if (event.type === 'LINE') console.log(event.text)
  if (event.type === 'GAP') console.warn(`lines may be missing from ${event.from} to ${event.to}: ${event.reason}`)
  if (event.type === 'ENDED') console.log(`${event.container} exited with ${event.exitCode}`)
}
await client.close()
