// Compiled, never run. It must need no @types/node.
import { controller, controllerReference } from 'kubevigil/controller'
import { type Client, createClient, type Verdict, type VigilError, WatchMachine } from 'kubevigil/core'

class Patient extends WatchMachine {
  protected override classify(error: VigilError): Verdict {
    return super.classify(error)
  }
}

export function operate(client: Client): Promise<void> {
  return controller<{ metadata?: object; spec: { size: number } }>(client, 'apps.example.com', {
    owns: ['pods', { resource: 'services', labelSelector: 'app' }],
    leaderElection: { name: 'operator' },
    async reconcile(app, context) {
      // @ts-expect-error: the object has the caller's type
      void app.spec.nonesuch
      if (context.owned('pods').length >= app.spec.size) return
      const metadata = { namespace: 'web', generateName: 'app-', ownerReferences: [controllerReference(app)] }
      await context.resource('pods').create({ metadata })
      return { requeueAfterMs: 1000 }
    },
  }).done
}

export async function firstName(): Promise<string | undefined> {
  const client = await createClient({ server: 'https://cluster.example', fetch })
  // @ts-expect-error: were the types `any`, this would pass
  client.watch('pods', { nonesuch: true })
  for await (const event of client.watch('pods', { machine: Patient })) {
    if (event.type !== 'SYNCED') return event.object.metadata.name
  }
}
