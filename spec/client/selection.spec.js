// Every call that reads a collection takes one selection, and refuses the same mistakes.
import t from 'tap'
import { controller } from '../../lib/controller/index.js'
import { WatchMachine } from '../../lib/index.js'
import { rig } from '../support/rig.js'

async function first(source) {
  for await (const found of source) return found.object ?? found
}

const firstObjectBy = {
  list: (client, options) => first(client.list('pods', options)),
  watch: (client, options) => first(client.watch('pods', options)),
  informer: (client, options) => first(client.informer('pods', options)),
  waitFor: (client, options) => client.waitFor('pods', options, () => true),
  WatchMachine: (client, options) => first(new WatchMachine(client.transport, 'pods', options)),
  controller: (client, options) =>
    new Promise(resolve => controller(client, 'pods', { ...options, reconcile: pod => resolve(pod) })),
}

for (const [call, firstObject] of Object.entries(firstObjectBy)) {
  t.test(call, async t => {
    const { server, client } = await rig(t)
    for (const name of ['a', 'b']) {
      server.create('namespaces', { metadata: { name, labels: { team: name } } })
      server.create('pods', { metadata: { name, namespace: name }, spec: { nodeName: 'one', priority: 1 } })
    }
    const refuses = (options, message) =>
      t.rejects(async () => firstObject(client, options), { code: 'VIGIL_INVALID_OPTION', message })

    t.strictSame((await firstObject(client, { fields: ['spec.nodeName'] })).spec, { nodeName: 'one' })
    await refuses({ fields: ['spec'], metadataOnly: true }, /left out by "metadataOnly"/)
    if (call !== 'controller') {
      t.equal((await firstObject(client, { table: true })).cells[0], 'a')
      await refuses({ table: true, fields: [] }, /Leave out "fields"/)
    }
    // A machine is one namespace of a watch.
    if (call !== 'WatchMachine') {
      t.equal((await firstObject(client, { namespaceSelector: 'team=b' })).metadata.name, 'b')
      await refuses({ namespaceSelector: 'team=b', namespace: 'a' }, /Name none beside it/)
    }
  })
}
