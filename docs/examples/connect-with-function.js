import { readFile } from 'node:fs/promises'
import { createClient } from 'kubevigil'

const client = await createClient({
  server: process.env.API_SERVER,
  caFile: 'ca.crt',
  // Ask your secret store here.
  async credentials({ signal }) {
    const session = JSON.parse(await readFile('session.json', { signal }))
    return { token: session.token, expiresAt: new Date(session.expires) }
  },
})
for await (const pod of client.list('pods')) console.log(pod.metadata.name)
await client.close()
