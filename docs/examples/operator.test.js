// node --test operator.test.js
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { createClient } from 'kubevigil'
import { startTestServer } from 'kubevigil/testing'
import { startOperator } from './operator.ts'

const key = { namespace: 'default', name: 'shop' }

/** A server with one WebApp, and an operator that has reported on it. */
async function setUp(t) {
  const server = await startTestServer()
  server.addResource(readFileSync(new URL('operator.yaml', import.meta.url), 'utf8'))
  const client = await createClient(server.clientOptions)
  const errors = []
  const operator = startOperator(client, { leaderElection: { name: 'test' }, onError: error => errors.push(error) })
  t.after(async () => {
    await operator.close()
    await client.close()
    await server.close()
  })
  const becomes = (resource, condition) => client.waitFor(resource, { ...key, timeoutMs: 60_000 }, condition)
  const reports = reason => becomes('webapps', ({ status }) => status?.conditions[0].reason === reason)
  await client.resource('webapps').create({ metadata: key, spec: { image: 'shop:1', replicas: 2 } })
  return { server, client, errors, becomes, reports, app: await reports('RollingOut') }
}

test('an app gets its three children', async t => {
  const { server, app, errors } = await setUp(t)
  for (const resource of ['configmaps', 'services', 'deployments']) {
    assert.equal(server.get(resource, 'shop').metadata.ownerReferences[0].uid, app.metadata.uid)
  }
  assert.deepEqual(errors, [])
})

test('it is ready once its replicas are available, and an Event says so', async t => {
  const { client, reports } = await setUp(t)
  const status = { observedGeneration: 1, availableReplicas: 2 }
  await client.resource('deployments').patch(key, { status }, { subresource: 'status' })
  assert.equal((await reports('Available')).status.conditions[0].status, 'True')
  const event = await client.waitFor('events', { timeoutMs: 60_000 }, ({ reason }) => reason === 'Available')
  assert.equal(event.involvedObject.name, 'shop')
})

test('a new configuration restarts the pods', async t => {
  const { server, client, becomes } = await setUp(t)
  const before = server.get('deployments', 'shop').spec.template
  await client.resource('webapps').patch(key, { spec: { config: { COLOUR: 'green' } } })
  const after = await becomes('deployments', ({ metadata }) => metadata.generation === 2)
  assert.notDeepEqual(after.spec.template, before)
  assert.deepEqual(server.get('configmaps', 'shop').data, { COLOUR: 'green' })
})

test('an app waits for its Secret, and a new value restarts the pods', async t => {
  const { server, client, becomes, reports } = await setUp(t)
  await client.resource('webapps').patch(key, { spec: { secretName: 'keys' } })
  await reports('SecretMissing')
  server.create('secrets', { metadata: { name: 'keys' }, stringData: { KEY: 'one' } })
  await reports('RollingOut')
  const { resourceVersion } = server.update('secrets', {
    metadata: { name: 'keys' },
    stringData: { KEY: 'two' },
  }).metadata
  const { spec } = await becomes('deployments', ({ metadata }) => metadata.generation === 3)
  assert.equal(spec.template.metadata.annotations['example.com/secret'], resourceVersion)
})

test('a deleted child comes back, though the server refuses at first', async t => {
  const { server, errors, becomes } = await setUp(t)
  server.faults.fail({ resource: 'services', kind: 'other', status: 403 })
  const { uid } = server.delete('services', 'shop').metadata
  await becomes('services', ({ metadata }) => metadata.uid !== uid)
  assert.deepEqual(
    errors.map(({ cause }) => cause.code),
    ['VIGIL_FORBIDDEN'],
  )
})

test('a deleted app leaves the directory before it goes', async t => {
  const { server, client } = await setUp(t)
  const listed = () => Object.keys(server.get('configmaps', 'webapp-directory').data ?? {})
  assert.deepEqual(listed(), ['default.shop'])
  assert.equal((await client.resource('webapps').delete(key)).gone, false)
  await client.waitFor('webapps', { ...key, timeoutMs: 60_000 }, 'deleted')
  assert.deepEqual(listed(), [])
})
