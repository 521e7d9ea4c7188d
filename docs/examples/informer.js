import { createClient } from 'kubevigil'

const client = await createClient()
const pods = client.informer('pods', {
  omitManagedFields: true,
  indexes: { node: pod => pod.spec?.nodeName },
})
pods.on('DELETED', ({ object }) => console.log('gone:', object.metadata.name))

await pods.synced
console.log('on node-1:', pods.byIndex('node', 'node-1').length)
console.log('web pods:', pods.list({ labelSelector: 'app in (web, api)' }).length)
