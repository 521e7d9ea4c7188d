import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { run } from '../cli/run.js'
import { until } from '../support/until.js'

const cluster = await startCluster()
t.teardown(cluster.close)
const { admin } = cluster
await admin.createNamespace('shop')
const env = { KUBECONFIG: cluster.writeKubeconfig({ namespace: 'shop' }) }
const maps = '/api/v1/namespaces/shop/configmaps'
const createMap = name => admin.create(maps, { metadata: { name }, data: { colour: 'red' } })

t.test('the table names the field that changed, in a custom resource too', async t => {
  const widgets = '/apis/example.com/v1/namespaces/shop/widgets'
  await admin.createCrd({ group: 'example.com', kind: 'Widget' })
  await admin.create(widgets, {
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: 'w' },
    spec: { size: 1 },
  })
  await createMap('paint')
  const command = run(t, ['cm/paint', 'widget/w', '-o', 'table'], { env })
  await until(() => command.stderr.match(/watching in shop/g)?.length === 2)
  await admin.patch(`${maps}/paint`, { data: { colour: 'blue' } })
  await admin.patch(`${widgets}/w`, { spec: { size: 2 } })
  await until(() => command.stdout.match(/MODIFIED/g)?.length === 2)
  t.equal(await command.stop(), 0)
  t.match(command.stdout, /MODIFIED +shop +configmap\/paint +data.colour: red → blue\n/)
  t.match(command.stdout, /MODIFIED +shop +widget.example.com\/w +spec.size: 1 → 2\n/)
})

t.test('after kill -9 it resumes, and after the history expires it gives the net changes', async t => {
  const place = join(t.testdir(), 'place.json')
  const start = () => run(t, ['configmaps', '--checkpoint', place], { env })
  await createMap('first')
  const killed = start()
  await until(() => existsSync(place) && readFileSync(place, 'utf8').includes('"synced":true'))
  await killed.stop('SIGKILL')

  await createMap('second')
  const resumed = start()
  await resumed.says('"second"')
  t.equal(await resumed.stop(), 0)
  t.strictSame(resumed.story(), ['SYNCED resume', 'ADDED second'])

  await admin.delete(`${maps}/first`)
  await cluster.expireHistory()
  const relisted = start()
  await relisted.says('"relist"')
  t.strictSame(
    relisted.story().filter(line => line !== 'SYNCED resume'),
    ['DELETED first', 'SYNCED relist'],
  )
})

t.test('a user with no rights is told so in one line', async t => {
  const command = run(t, ['pods', '-A', '--kubeconfig', cluster.writeKubeconfig({ token: cluster.tokens.user })])
  t.equal(await command.exit, 1)
  t.match(command.stderr, /^kubevigil: Cannot list pods.*403.*\n$/)
})
