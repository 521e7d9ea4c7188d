import { createClient } from 'kubevigil'
import { controller, controllerReference } from 'kubevigil/controller'
import { startTestServer } from 'kubevigil/testing'

const server = await startTestServer()
server.addResource({ group: 'example.com', version: 'v1', resource: 'pools', kind: 'Pool' })
const client = await createClient(server.clientOptions)

const pools = controller(client, 'pools', {
  owns: ['pods'],
  async reconcile(pool, context) {
    const { name, namespace } = pool.metadata
    for (let count = context.owned('pods').length; count < pool.spec.size; count++) {
      await context.resource('pods').create({
        metadata: { namespace, generateName: `${name}-`, ownerReferences: [controllerReference(pool)] },
        spec: { containers: [{ name: 'main', image: 'worker' }] },
      })
    }
  },
})

const pods = client.informer('pods')
await pods.synced
server.create('pools', { metadata: { name: 'web' }, spec: { size: 2 } })

let added = 0
for await (const { type, object } of pods) {
  if (type === 'SYNCED') continue
  console.log(type, 'a pod of', object.metadata.ownerReferences[0].name)
  if (type === 'ADDED' && ++added === 2) server.delete('pods', object.metadata.name)
  if (added === 3) break
}
await pools.close()
await Promise.all([client.close(), server.close()])
