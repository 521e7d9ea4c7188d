import { createClient } from 'kubevigil'

const client = await createClient()
const job = { namespace: 'default', name: 'migrate', timeoutMs: 600_000 }

const pod = await client.waitFor('pods', job, ({ status }) => ['Succeeded', 'Failed'].includes(status?.phase))
console.log(pod.status.phase)
await client.waitFor('pods', job, 'deleted')
await client.close()
