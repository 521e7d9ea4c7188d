// Prints how a watch fares in each context of $KUBECONFIG. With no top-level await, it can be bundled as CommonJS.
import { createClient, loadKubeConfig } from 'kubevigil'

async function attempt(context) {
  let client
  try {
    client = await createClient({ context })
    for await (const { type } of client.watch('namespaces', { startAttempts: 1 })) if (type === 'SYNCED') return 'ok'
  } catch (error) {
    console.error(`${context}: ${error.message}`)
    return error.code
  } finally {
    await client?.close()
  }
}

loadKubeConfig().then(async ({ contexts }) => {
  const outcomes = {}
  for (const { name } of contexts) outcomes[name] = await attempt(name)
  console.log(JSON.stringify(outcomes))
})
