import { createClient } from 'kubevigil'

const client = await createClient() // $KUBECONFIG, ~/.kube/config, then in-cluster
for await (const event of client.watch('pods', { namespace: 'default', labelSelector: 'app=web' })) {
  if (event.type === 'SYNCED') console.log('caught up')
  else console.log(event.type, event.object.metadata.name)
}
