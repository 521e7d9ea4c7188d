import t from 'tap'
import { controller, controllerReference } from '../../lib/controller/index.js'
import { until } from '../support/until.js'
import { isIdle, widgetRig } from './support.js'

/** What `use(context)` gives in the first reconcile. */
function inReconcile(t, client, options, use) {
  return new Promise(resolve => {
    const reconcile = (_, context) => {
      const result = use(context)
      resolve(result)
      return result
    }
    const running = controller(client, 'widgets', { ...options, reconcile })
    t.teardown(() => running.close())
  })
}

const namesOf = objects => objects.map(({ metadata }) => metadata.name).sort()
const keyOf = name => ({ namespace: 'default', name })

t.test('a resource that is named several times is read from all of its caches', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  const ownerReferences = [controllerReference(addWidget('a'))]
  for (const [name, labels] of Object.entries({
    front: { front: '' },
    back: { back: '' },
    both: { front: '', back: '' },
  }))
    server.create('configmaps', { metadata: { name, labels, ownerReferences }, data: { name } })
  server.create('configmaps', { metadata: { name: 'settings' }, data: { name: 'settings' } })
  const options = {
    owns: ['front', 'back'].map(labelSelector => ({ resource: 'configmaps', labelSelector, metadataOnly: true })),
    watches: [{ resource: 'configmaps', labelSelector: '!back', map() {} }],
  }
  const read = await inReconcile(t, client, options, context => {
    const cache = context.cache('configmaps')
    const data = ['settings', 'front'].map(name => cache.get(name, 'default')?.data?.name)
    return [namesOf(context.owned('configmaps')), namesOf(cache.list()), data]
  })
  t.strictSame(read, [
    ['back', 'both', 'front'],
    ['back', 'both', 'front', 'settings'],
    ['settings', 'front'],
  ])
})

t.test('a write takes its key and body as they are at the call', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const [key, patch] = [keyOf(), { data: {} }]
  await inReconcile(t, client, {}, context =>
    Promise.all(
      ['x', 'y'].map(name => {
        server.create('configmaps', { metadata: { name } })
        key.name = patch.data.name = name
        return context.resource('configmaps').patch(key, patch)
      }),
    ),
  )
  t.strictSame(
    server.list('configmaps').map(({ data }) => data.name),
    ['x', 'y'],
  )
})

t.test('the timeoutMs of a write covers discovery', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const error = await inReconcile(t, client, { reconcileTimeoutMs: 20_000 }, context => {
    server.faults.stall({ kind: 'discovery', beforeHeaders: true, times: Infinity })
    return context
      .resource('gadgets.example.org')
      .delete(keyOf('x'), { timeoutMs: 20 })
      .catch(thrown => thrown)
  })
  t.match(error, { code: 'VIGIL_TIMEOUT', message: /request took more than 20 ms/, mayHaveApplied: false })
})

t.test('a bad write is refused as by client.resource()', async t => {
  const { client, addWidget } = await widgetRig(t)
  addWidget('a')
  const failuresOf = async pods => {
    const calls = [
      pods.create({ metadata: keyOf('x'), spec: NaN }),
      pods.create({ metadata: { namespace: 'default', generateName: 'x-' }, spec: NaN }),
      pods.delete(keyOf('x'), null),
      pods.delete(keyOf('x'), 'Orphan'),
    ]
    return (await Promise.allSettled(calls)).map(({ reason }) => [reason.code, reason.message, reason.mayHaveApplied])
  }
  t.strictSame(
    await inReconcile(t, client, {}, context => failuresOf(context.resource('pods'))),
    await failuresOf(client.resource('pods')),
  )
})

t.test('the namespace in a path is inherited, as the option is', async t => {
  const { server, client, addWidget } = await widgetRig(t)
  addWidget('a')
  const path = '/apis/example.com/v1/namespaces/default/widgets'
  const owns = ['pods', 'nodes', '/api/v1/namespaces/other/secrets']
  const running = controller(client, path, { owns, reconcile() {} })
  t.teardown(() => running.close())
  await until(() => running.status.reconciles === 1 && isIdle(running))
  t.strictSame([...new Set(server.requests.filter(({ kind }) => kind === 'list').map(each => each.path))].sort(), [
    '/api/v1/namespaces/default/pods',
    '/api/v1/namespaces/other/secrets',
    '/api/v1/nodes',
    path,
  ])
  running.enqueue({ name: 'a' })
  await until(() => running.status.reconciles === 2)
})
