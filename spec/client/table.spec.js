import t from 'tap'
import { createClient } from '../../lib/index.js'
import { startTestServer } from '../../lib/testing/index.js'
import { marked } from '../support/select.js'

const pods = '/api/v1/namespaces/web/pods'
const type = { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata' }
const columns = [{ name: 'Name' }, { name: 'Status' }]
const metadataOf = (name, version) => ({ name, namespace: 'web', uid: name, resourceVersion: String(version) })
const sent = (name, version, status) => ({
  cells: [name, status],
  object: { ...type, metadata: { ...metadataOf(name, version), managedFields: [] } },
})
const given = (name, version, status) =>
  marked(
    {
      ...type,
      metadata: metadataOf(name, version),
      columns,
      cells: [name, status],
    },
    'table',
  )
const table = (metadata, rows, columnDefinitions = null) => ({ kind: 'Table', metadata, columnDefinitions, rows })

/** Answers lists and watches from a script, a byte at a time. A watch stays open after its frames. */
async function scripted(t, lists, frames = []) {
  const requests = []
  async function* bodyOf({ query, signal }) {
    const values = query.watch ? frames.splice(0) : [query.limit === 1 ? { items: [] } : lists.shift()]
    for (const byte of Buffer.from(values.map(value => `${JSON.stringify(value)}\n`).join('')))
      yield Uint8Array.of(byte)
    if (query.watch && !signal.aborted) await new Promise(resolve => signal.addEventListener('abort', resolve))
  }
  const request = async request => (requests.push(request), { status: 200, headers: {}, body: bodyOf(request) })
  const client = await createClient({ transport: { request } })
  t.teardown(() => client.close())
  return { client, requests }
}

async function take(watch, count) {
  const events = []
  while (events.length < count) events.push((await watch.next()).value)
  return events
}

t.test('a list gives the rows of every page', async t => {
  const { client, requests } = await scripted(t, [
    table({ resourceVersion: '2', continue: 'more' }, [sent('a', 1, 'Pending')], columns),
    table({ resourceVersion: '2' }, [sent('b', 2, 'Running')], columns),
  ])
  const rows = []
  for await (const row of client.list(pods, { table: true, omitManagedFields: true })) rows.push(row)
  t.strictSame(rows, [given('a', 1, 'Pending'), given('b', 2, 'Running')])
  t.equal(requests[0].headers.accept, 'application/json;as=Table;g=meta.k8s.io;v=v1,application/json')
})

t.test('a watch keeps the columns of its first frame, even a bookmark, and relists exactly', async t => {
  const { client } = await scripted(
    t,
    [
      table({ resourceVersion: '1' }, [sent('a', 1, 'Pending')], columns),
      table({ resourceVersion: '9' }, null, columns),
    ],
    [
      { type: 'BOOKMARK', object: table({ resourceVersion: '2' }, null, columns) },
      { type: 'MODIFIED', object: table({}, [sent('a', 3, 'Running')]) },
      { type: 'ERROR', object: { kind: 'Status', code: 410 } },
    ],
  )
  const watch = client.watch(pods, { table: true, omitManagedFields: true })
  t.strictSame(await take(watch, 5), [
    { type: 'ADDED', object: given('a', 1, 'Pending'), initial: true },
    { type: 'SYNCED', cause: 'initial' },
    { type: 'MODIFIED', object: given('a', 3, 'Running') },
    { type: 'DELETED', object: { ...type, metadata: metadataOf('a', 3) }, inferred: true },
    { type: 'SYNCED', cause: 'relist' },
  ])
})

t.test('a server with no Table gives name and age, and checkpoints pass between the two forms', async t => {
  const server = await startTestServer()
  t.teardown(() => server.close())
  const client = await createClient({ kubeconfig: server.kubeconfig })
  t.teardown(() => client.close())
  const create = name => server.create('pods', { metadata: { name, namespace: 'web' }, spec: {} }).metadata
  const first = create('a')
  const informer = client.informer('pods', { table: true, namespace: ['web', 'db'] })
  await informer.synced
  t.strictSame(informer.get('a', 'web').cells, ['a', first.creationTimestamp])

  const plain = client.watch('pods')
  const [, synced] = await take(plain, 2)
  const metadata = create('b')
  const [, { object }] = await take(client.watch('pods', { table: true, resumeFrom: plain.checkpoint(synced) }), 2)
  t.strictSame(
    { ...object, columns: object.columns.map(({ name }) => name) },
    marked({ ...type, metadata, columns: ['Name', 'Age'], cells: ['b', metadata.creationTimestamp] }, 'table', {
      type: { apiVersion: 'v1', kind: 'Pod' },
    }),
  )
  for (const call of ['watch', 'list', 'informer']) {
    t.throws(() => client[call]('pods', { table: 1 }), /"table" of .* must be true or false/)
    t.throws(() => client[call]('pods', { table: true, metadataOnly: true }), /Leave out "metadataOnly"/)
  }
})
