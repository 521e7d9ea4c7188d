import type { Deployment } from 'kubernetes-types/apps/v1.js'
import type { Pod, Secret } from 'kubernetes-types/core/v1.js'
import type { Condition as ModelCondition } from 'kubernetes-types/meta/v1.js'
import { createClient, type StandardMeta, WatchMachine } from 'kubevigil'
import { type Change, controller, generationChanged, withCondition } from 'kubevigil/controller'
import { typeOf } from './expect.js'

interface App {
  metadata?: StandardMeta
  spec: { secretName?: string }
  status?: { conditions?: ModelCondition[] }
}

await using client = await createClient()

controller<App>(client, 'apps', {
  fields: ['spec.secretName', 'status.conditions'],
  packed: true,
  filter: generationChanged,
  indexes: { byPath: 'spec.secretName', byFunction: app => app.spec.secretName },
  owns: [
    {
      resource: 'pods',
      fields: ['status.phase'],
      filter: ({ object }: Change<Pod>) => object.status?.phase !== 'Pending',
    },
    {
      resource: 'deployments',
      filter: generationChanged,
      indexes: { size: (each: Deployment) => each.spec?.replicas },
    },
  ],
  watches: [
    { resource: 'secrets', map: (secret: Secret) => ({ name: secret.data?.app ?? 'none' }) },
    {
      resource: 'configmaps',
      map: ({ metadata }, { cache }) =>
        cache<App>('apps')
          .byIndex('byPath', metadata.name)
          .map(app => app.metadata),
    },
    // @ts-expect-error -- a mapping gives keys
    { resource: 'services', map: () => 'name' },
  ],
  async reconcile(app, context) {
    typeOf(app.metadata.name).is<string>(true)
    const apps = context.resource<App>('apps')
    const conditions = withCondition(app.status?.conditions, { type: 'Ready', status: 'True', reason: 'Done' })
    await apps.patch(app.metadata, { status: { conditions } }, { subresource: 'status' })
    await apps.patch(app.metadata, { spec: { secretName: null } })
    // @ts-expect-error -- misspelt
    await apps.patch(app.metadata, { status: { condtions: 5 } })
  },
})

// @ts-expect-error -- misspelt
controller<App>(client, 'apps', { fields: ['spec.secretname'], reconcile() {} })
// @ts-expect-error -- only the reconciled resource is sharded
controller(client, 'apps', { owns: [{ resource: 'pods', shard: { index: 0, count: 2 } }], reconcile() {} })

export const machines = [
  new WatchMachine<Pod>(client.transport, 'pods', { fields: ['spec.nodeName'] }),
  new WatchMachine(client.transport, 'pods', { table: true }),
]
