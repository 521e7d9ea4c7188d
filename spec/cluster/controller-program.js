// Gives each Parent one ConfigMap with a generated name. Arguments: the namespace, and this replica's identity.
import { createClient } from 'kubevigil'
import { controller, controllerReference } from 'kubevigil/controller'

const [namespace, identity] = process.argv.slice(2)
const client = await createClient()
const running = controller(client, 'parents.example.com', {
  namespace,
  owns: ['configmaps'],
  concurrency: 8,
  lateWriteMs: 1000,
  leaderElection: {
    namespace,
    name: 'parents',
    identity,
    leaseDurationMs: 4000,
    renewDeadlineMs: 3000,
    retryPeriodMs: 500,
  },
  onError: error => console.error(error.code, error.cause?.mayHaveApplied ? 'unknown outcome' : '', error.message),
  async reconcile(parent, context) {
    if (context.owned('configmaps').length > 0) return
    const metadata = { namespace, generateName: 'child-', ownerReferences: [controllerReference(parent)] }
    await context.resource('configmaps').create({ metadata, data: { by: identity } })
    console.log('created')
    // The next reconcile is due at once, which is when a lagging cache does its harm.
    return { requeueAfterMs: 0 }
  },
})
process.stdin.on('data', () => console.log(JSON.stringify(running.status))).unref()
process.once('SIGTERM', () => running.close())
await running.done
await client.close()
