import { once } from 'node:events'
import https from 'node:https'
import { gunzipSync } from 'node:zlib'
import t from 'tap'
import { startTestServer } from '../../lib/testing/index.js'
import { rig } from '../support/rig.js'
import { connect, named, namesIn, pods, setUp, widgets } from './bare-client.js'

t.test('the store gives uids and versions, and hands out copies', async t => {
  const { server } = await setUp(t)
  const first = server.create('pods', named('a', {}, { spec: { n: 1 } }))
  t.match(first, { apiVersion: 'v1', kind: 'Pod', metadata: { namespace: 'default', generation: 1 } })
  first.spec.n = 2
  t.equal(server.get('pods', 'a').spec.n, 1)
  const second = server.update('pods', first)
  t.match(second.metadata, { uid: first.metadata.uid, generation: 2, resourceVersion: server.resourceVersion })
  t.not(second.metadata.resourceVersion, first.metadata.resourceVersion)
  t.ok(Number.isNaN(Number(server.resourceVersion)), 'versions are opaque')
  server.delete('pods', 'a')
  t.equal(server.get('pods', 'a'), undefined)
  t.not(server.create('pods', first).metadata.uid, first.metadata.uid)
  server.create('pods', named('b', { namespace: 'web' }))
  t.strictSame([server.list('pods'), server.list('pods', 'web')].map(namesIn), [['a', 'b'], ['b']])
  t.match(server.create('deployments.apps', { metadata: { generateName: 'api-' } }).metadata.name, /^api-\w+$/)
})

t.test('mistakes are refused by name', async t => {
  const { server } = await setUp(t)
  server.create('pods', named('a'))
  for (const [mistake, message] of [
    [() => server.create('pod', named('a')), /no resource "pod".*pods/],
    [() => server.create('pods', named('a')), /"a" already exists/],
    [() => server.create('pods', named('a/b')), /metadata.name/],
    [() => server.create('pods', {}), /metadata is required/],
    [() => server.update('pods', named('b')), /"b" not found/],
    [() => server.addResource({ ...widgets, kind: undefined }), /"kind" of addResource/],
    [() => server.faults.fail({ code: 500 }), /no option "code"/],
    [() => server.faults.stall({ kind: 'wach' }), /"kind" of stall.*watch/],
    [() => server.faults.cut({ times: 0 }), /"times" of cut/],
  ]) {
    t.throws(mistake, message)
  }
  await t.rejects(startTestServer({ http1: true }), /no option "http1"/)
})

t.test('pages come from one snapshot, until compaction expires their token', async t => {
  const { server, send } = await setUp(t)
  for (const name of 'dcba') server.create('pods', named(name))
  const first = (await send(pods, { limit: 2 })).json
  server.delete('pods', 'c')
  server.update('pods', named('d', { labels: { late: 'yes' } }))
  server.create('pods', named('e'))
  await send(pods)
  const query = { limit: 2, continue: first.metadata.continue }
  const second = (await send(pods, query)).json
  t.strictSame(namesIn([...first.items, ...second.items]), [...'abcd'])
  t.strictSame(second.metadata, { resourceVersion: first.metadata.resourceVersion })
  t.equal(second.items[1].metadata.labels, undefined)
  t.strictSame(Object.keys(first.items[0]), ['metadata'], 'built-in items have no kind')
  server.compact()
  t.match((await send(pods, query)).json, { code: 410, reason: 'Expired' })
  t.strictSame(
    server.requests.map(({ kind }) => kind),
    ['list', 'list', 'page', 'page'],
  )
})

t.test('selectors', async t => {
  const { server, send } = await setUp(t)
  server.create('pods', named('a', { labels: { app: 'web', 'x.io/n': '5' } }, { spec: { nodeName: 'one,1' } }))
  server.create('pods', named('b', { labels: { app: 'db' } }))
  server.create('pods', named('c'))
  server.create('pods', named('elsewhere', { namespace: 'other' }))
  const rows = {
    labelSelector: [
      ['app', 'ab'],
      ['!app', 'c'],
      ['constructor', ''],
      ['app = web', 'a'],
      ['app==db', 'b'],
      ['app!=web', 'bc'],
      ['app in (web, db),x.io/n', 'a'],
      ['app notin (web,db)', 'c'],
      ['x.io/n>4,x.io/n<6', 'a'],
      ['app,', 400],
      ['app in web', 400],
    ],
    fieldSelector: [
      ['metadata.name=b', 'b'],
      ['metadata.name!=b,metadata.namespace==default', 'ac'],
      ['spec.nodeName=one\\,1', 'a'],
      ['spec.nodeName=', 'bc'],
      ['spec.other=1', 400],
      ['metadata.name', 400],
    ],
  }
  for (const [parameter, cases] of Object.entries(rows)) {
    for (const [selector, want] of cases) {
      const { json } = await send(pods, { [parameter]: selector })
      t.equal(json.code ?? namesIn(json.items).join(''), want, `${selector} gives "${want}"`)
    }
  }
})

t.test('versions in a list request', async t => {
  const { server, send } = await setUp(t, { numericVersions: true })
  for (const name of 'abc') server.create('pods', named(name))
  for (const [claim, query, want] of [
    ['Exact is the past', { resourceVersion: 2, resourceVersionMatch: 'Exact' }, 'a'],
    ['so is a version with a limit', { resourceVersion: 3, limit: 9 }, 'ab'],
    ['NotOlderThan is the present', { resourceVersion: 2, resourceVersionMatch: 'NotOlderThan' }, 'abc'],
    ['version 0 ignores the limit', { resourceVersion: 0, limit: 1 }, 'abc'],
    ['the future is too large', { resourceVersion: 99 }, 504],
    ['a match needs a version', { resourceVersionMatch: 'Exact' }, 422],
    ['a foreign version is refused', { resourceVersion: 'x' }, 400],
    ['a foreign token is refused', { continue: 'x' }, 400],
  ]) {
    const { json } = await send(pods, query)
    t.equal(json.code ?? namesIn(json.items).join(''), want, claim)
  }
})

t.test('large lists are compressed on request, and metadata comes alone on request', async t => {
  const { server, send } = await setUp(t)
  const { metadata } = server.create('pods', named('a', {}, { data: 'x'.repeat(200_000) }))
  const plain = await send(pods)
  t.strictSame(gunzipSync((await send(pods, {}, { 'accept-encoding': 'gzip' })).bytes), plain.bytes)
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json'
  const { json } = await send(pods, {}, { accept, 'accept-encoding': 'gzip' })
  t.equal(json.kind, 'PartialObjectMetadataList')
  t.strictSame(json.items, [{ kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata }])
})

t.test('a custom resource is served with sorted keys, moves to another version, and goes', async t => {
  const { server, send, watch } = await setUp(t)
  const path = version => `/apis/example.com/${version}/widgets`
  server.addResource(widgets)
  server.create('widgets', named('a'))
  t.strictSame(Object.keys((await send(path('v1'))).json), ['apiVersion', 'items', 'kind', 'metadata'])
  const old = await watch({}, path('v1'))
  server.addResource({ ...widgets, version: 'v2' })
  await old.ended
  t.equal((await send(path('v1'))).status, 404)
  t.match((await send(path('v2'))).json.items, [{ apiVersion: 'example.com/v2', kind: 'Widget' }])
  const last = await watch({}, path('v2'))
  server.removeResource('widgets')
  await last.ended
  t.strictSame(last.story(), ['ADDED a', 'DELETED a'])
  t.equal((await send(path('v2'))).status, 404)
})

t.test('a CustomResourceDefinition is taken as an object or as YAML', async t => {
  const { server, client } = await rig(t)
  const versions = [
    { name: 'v1beta1', served: true },
    { name: 'v1', served: true, storage: true, selectableFields: [{ jsonPath: '.spec.size' }] },
  ]
  const crd = (kind, scope) => ({
    kind: 'CustomResourceDefinition',
    spec: { group: 'example.com', scope, names: { kind, plural: `${kind.toLowerCase()}s` }, versions },
  })
  server.addResource(crd('Gadget', 'Cluster'))
  const text = ['kind: Namespace', JSON.stringify(crd('Gizmo', 'Namespaced')), JSON.stringify(crd('Part', 'Cluster'))]
  server.addResource(`\ufeff# Saved on Windows\r\n${text.join('\r\n---\r\n')}\r\n---\r\n`)
  const described = await Promise.all(['gadgets', 'gizmos', 'parts'].map(name => client.resolve(name)))
  t.strictSame(
    described.map(({ apiVersion, namespaced }) => `${apiVersion} ${namespaced}`),
    ['example.com/v1 false', 'example.com/v1 true', 'example.com/v1 false'],
  )
  const gadgets = client.resource('gadgets')
  const { metadata } = await gadgets.create({ metadata: { name: 'a' }, spec: { size: 's' }, status: { up: true } })
  const found = await client.waitFor('gadgets', { fieldSelector: 'spec.size=s' }, () => true)
  t.strictSame(found.status, { up: true }, 'with no subresource, the status is a field like any other')
  await t.rejects(gadgets.patch(metadata, { status: {} }, { subresource: 'status' }), { message: /status/ })
  t.throws(() => server.addResource('kind: Namespace'), { message: /holds no CustomResourceDefinition/ })
  t.throws(() => server.addResource('a: [b'), { message: /not YAML/ })
  t.throws(() => server.addResource(crd('Bad')), { message: /needs spec.group, scope/ })
})

t.test('discovery comes in both forms', async t => {
  const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json'
  const modern = await setUp(t)
  const deployments = { resource: 'deployments', scope: 'Namespaced', shortNames: ['deploy'] }
  const [apps] = (await modern.send('/apis', {}, { accept })).json.items
  t.strictSame([apps.metadata.name, apps.versions.map(({ version }) => version)], ['apps', ['v1']])
  t.match(apps.versions[0].resources[0], deployments)
  const { send } = await setUp(t, { discovery: 'legacy' })
  t.strictSame((await send('/api', {}, { accept })).json.versions, ['v1'])
  t.match((await send('/apis', {}, { accept })).json.groups[0], { preferredVersion: { groupVersion: 'apps/v1' } })
  const { resources } = (await send('/api/v1')).json
  t.notOk(resources.find(({ name }) => name === 'componentstatuses').verbs.includes('watch'))
  t.equal((await send('/api/v1/componentstatuses', { watch: true })).status, 405)
  t.equal((await send('/apis/none/v1')).status, 404)
})

t.test('writes over HTTP', async t => {
  const { server, send } = await setUp(t)
  const a = `${pods}/a`
  const merge = 'application/merge-patch+json'
  const write = (method, path, body, type = method === 'PATCH' ? merge : 'application/json') =>
    send(path, {}, { ':method': method, 'content-type': type }, body)
  const created = await write('POST', pods, named('a', {}, { spec: { keep: 1, drop: 2 } }))
  t.equal(created.status, 201)
  await write('PATCH', a, { spec: { drop: null, add: 3 }, status: { phase: 'ignored' } })
  t.equal(server.get('pods', 'a').status, undefined)
  await write('PATCH', `${a}/status`, { spec: { ignored: true }, status: { phase: 'Running' } })
  const { json: current } = await send(a)
  t.strictSame([current.spec, current.status], [{ keep: 1, add: 3 }, { phase: 'Running' }])
  t.strictSame((await write('PUT', a, current)).json, current, 'a write that changes nothing keeps the version')
  server.create('namespaces', named('web'))
  for (const [claim, request, want] of [
    ['a stale version conflicts', ['PUT', a, created.json], 409],
    ['a taken name conflicts', ['POST', pods, named('a')], 409],
    ['the name must match the path', ['PUT', a, named('b')], 400],
    ['the body must be JSON', ['POST', pods, '{'], 400],
    ['the body is capped', ['POST', pods, 'x'.repeat(4 << 20)], 413],
    ['other patches are refused', ['PATCH', a, { spec: { list: [] } }, 'application/strategic-merge-patch+json'], 415],
    ['a namespace has a status too', ['PATCH', '/api/v1/namespaces/web/status', {}], 200],
    ['nodes are in no namespace', ['GET', '/api/v1/namespaces/web/nodes'], 404],
    ['a broken escape names nothing', ['GET', `${pods}/%`], 404],
    ['a delete works', ['DELETE', a], 200],
    ['once', ['DELETE', a], 404],
  ]) {
    t.equal((await write(...request)).status, want, claim)
  }
})

t.test('only the current token is accepted, and a 401 brings GOAWAY', async t => {
  const { server, session, send } = await setUp(t)
  server.token = 'next'
  const [refused] = await Promise.all([send(pods), once(session, 'goaway')])
  t.equal(refused.status, 401)
  t.equal((await connect(t, server).send(pods)).status, 200)
  t.strictSame([server.clientOptions.token, server.kubeconfig.users[0].user.token], ['next', 'next'])
})

t.test('the log is capped while the counts go on', async t => {
  const { server, send } = await setUp(t)
  for (let n = 0; n < 1010; n += 10) await Promise.all(Array.from({ length: 10 }, () => send('/api', { n })))
  t.match(server.counts, { discovery: 1010, connections: 1 })
  t.equal(server.requests.length, 1000)
  t.match(server.requests[0], {
    method: 'GET',
    path: '/api',
    query: { n: '10' },
    headers: { authorization: /^Bearer/ },
  })
})

t.test('the stream limit is announced', async t => {
  const { session } = await setUp(t, { maxStreams: 3 })
  t.equal((await once(session, 'remoteSettings'))[0].maxConcurrentStreams, 3)
})

t.test('http1Only refuses HTTP/2 and serves a watch over HTTP/1.1', async t => {
  const { server, send } = await setUp(t, { http1Only: true })
  await t.rejects(send(pods), { cause: { code: 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL' } })
  const headers = { authorization: `Bearer ${server.token}` }
  const [response] = await once(https.get(`${server.url}${pods}?watch=1`, { ca: server.ca, headers }), 'response')
  server.create('pods', named('a'))
  t.equal(JSON.parse((await once(response, 'data'))[0]).type, 'ADDED')
  response.destroy()
})
