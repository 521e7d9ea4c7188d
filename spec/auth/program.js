// A user's program, which processes.spec.js bundles. It lists pods with the options in its argument.
import { createClient } from 'kubevigil'

async function main() {
  const client = await createClient(JSON.parse(process.argv[2]))
  try {
    const { items } = await (await client.transport.request({ path: '/api/v1/pods' })).json()
    for (const pod of items) console.log(pod.metadata.name)
  } finally {
    await client.close()
  }
}

main().catch(error => console.log(error.code, error.message))
