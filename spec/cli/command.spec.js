import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { stripVTControlCharacters } from 'node:util'
import t from 'tap'
import { until } from '../support/until.js'
import { fromRoot, inWeb, run, setUp } from './run.js'

t.jobs = 3
const onTerminal = { node: ['--import', new URL('pretend-terminal.js', import.meta.url).href] }

t.test('--help and --version need no cluster', async t => {
  const [help, version] = [run(t, ['--help']), run(t, ['--version'], { script: 'scripts/start.js' })]
  t.strictSame([await help.exit, await version.exit], [0, 0])
  t.equal(version.stdout.trim(), JSON.parse(readFileSync(fromRoot('package.json'))).version)
  const manual = readFileSync(fromRoot('docs/command.md'), 'utf8')
  const flagsIn = text => text.match(/--[a-z-]+/g)
  const undocumented = flagsIn(help.stdout).filter(flag => !flagsIn(manual).includes(flag))
  t.strictSame(undocumented, [], 'the manual has every flag')
})

t.test("a pipe gets NDJSON from the context's namespace, a quiet stderr, and a clean Ctrl-C", async t => {
  const { server, start } = await setUp(t)
  server.create('pods', { metadata: { name: 'elsewhere' } })
  const object = server.create('pods', inWeb('a', { managedFields: [{ manager: 'test' }] }))
  delete object.metadata.managedFields
  const command = start('po,pods')
  await command.says('SYNCED')
  server.faults.endWatches()
  server.delete('pods', 'a', 'web')
  await command.says('DELETED')
  t.equal(await command.stop(), 0)
  t.strictSame(command.events().slice(0, 2), [
    { type: 'ADDED', object, initial: true },
    { type: 'SYNCED', cause: 'initial', resource: 'pods' },
  ])
  t.strictSame([command.story().slice(2), command.stderr], [['DELETED a'], ''])
})

t.test('flags choose the objects', async t => {
  const { server, start } = await setUp(t)
  server.create('pods', inWeb('a', { labels: { app: 'api' } }))
  server.create('pods', inWeb('b', { namespace: 'db' }, { status: { phase: 'Running' } }))
  server.create('pods', inWeb('c', { namespace: 'default' }))
  server.create('deployments', inWeb('d'))
  server.create('nodes', inWeb('e'))
  for (const [line, watches, want] of [
    ['pods -A -n web -l !app --field-selector status.phase!=Running', 1, 'pod/c'],
    ['pods -n web,db', 2, 'pod/a pod/b'],
    ['pods,deploy,no', 3, 'deployment.apps/d node/e pod/a'],
    ['pod/c node/e deploy/absent --context test', 3, 'node/e pod/c'],
  ]) {
    const command = start(`${line} -o name`)
    await until(() => server.openWatches === watches)
    t.equal(await command.stop('SIGTERM'), 0)
    t.equal(command.stdout.trim().split('\n').sort().join(' '), want, line)
    await until(() => server.openWatches === 0)
  }
})

t.test('--watch-only prints changes alone, and -v every change of state', async t => {
  const { server, start } = await setUp(t)
  server.create('pods', inWeb('old'))
  server.faults.fail({ kind: 'discovery', status: 429, retryAfterSeconds: 0 })
  const command = start('pods --watch-only -v --show-managed-fields')
  await command.says('SYNCED')
  server.faults.endWatches()
  server.create('pods', inWeb('new', { managedFields: [] }))
  server.compact()
  await command.says('"relist"')
  await command.stop()
  t.strictSame(command.story(), ['SYNCED initial', 'ADDED new', 'SYNCED relist'])
  t.strictSame(command.events()[1].object.metadata.managedFields, [])
  t.match(command.stderr, /pods in web: listing -> watching \(listed\)[^]*-> relisting \(expired\)/)
})

t.test('a failure after the sync is told once, and so is the recovery', async t => {
  const { server, start } = await setUp(t)
  const command = start('pods')
  await command.says('SYNCED')
  server.faults.fail({ kind: 'watch', status: 503, message: 'down\x1b[2J', retryAfterSeconds: 0 })
  server.faults.failWatches({ status: 503, message: 'down\x1b[2J' })
  await command.says('watching again', 'stderr')
  t.match(command.stderr, /^\S+ {2}pods: retrying: Cannot watch pods.*503[ -~]*\n\S+ {2}pods: watching again\n$/)
})

t.test('a mistake gets one line and a failing exit', async t => {
  const { server, folder, start } = await setUp(t)
  server.faults.fail({ resource: 'secrets', status: 403, times: Infinity })
  for (const [line, code, message] of [
    ['pods --\x1b[2J', 2, /no flag --\\u001b/],
    ['pod/a -A', 2, /needs a namespace/],
    ['pods --max-lag 1s', 2, /from 5s/],
    ['pdos', 1, /no resource "pdos"/],
    ['pods -l a,,', 1, /400/],
    ['pods,secrets', 1, /secrets.*403/],
    ['pods --context nope', 1, /nope/],
    ['pods --kubeconfig absent', 1, /absent/],
  ]) {
    const command = start(line)
    t.equal(await command.exit, code)
    t.match(command.stderr, /^kubevigil: .*\n$/)
    t.match(command.stderr, message)
  }
  const homeless = run(t, ['pods'], { env: { HOME: folder } })
  t.equal(await homeless.exit, 1)
  t.match(homeless.stderr, /No cluster is set up.*pass --kubeconfig/)
})

t.test('a closed pipe is a clean exit, and any other failure to write is not', async t => {
  const { server, folder, start } = await setUp(t)
  const command = start('pods')
  await command.says('SYNCED')
  await once(command.child.stdout.destroy(), 'close')
  server.create('pods', inWeb('a'))
  t.strictSame([await command.exit, command.stderr], [0, ''])

  const readOnly = openSync(join(folder, 'kubeconfig'), 'r')
  const blocked = start('pods', { stdio: ['ignore', readOnly, 'pipe'] })
  closeSync(readOnly)
  t.equal(await blocked.exit, 1)
  t.match(blocked.stderr, /^kubevigil: Cannot write the output/)
})

for (const kind of ['discovery', 'list']) {
  t.test(`Ctrl-C during ${kind} is a clean exit`, async t => {
    const { server, start } = await setUp(t)
    server.faults.stall({ kind })
    const command = start('pods')
    await until(() => server.counts[kind] > 0)
    t.strictSame([await command.stop(), command.stdout, command.stderr], [0, '', ''])
  })
}

t.test('a terminal gets progress, a table, and a line for each reconnect and relist', async t => {
  const { server, start } = await setUp(t)
  server.create('pods', inWeb('a', {}, { status: { phase: 'Pending' } }))
  const release = server.faults.fail({ kind: 'list', status: 429, retryAfterSeconds: 1, times: Infinity })
  const command = start('pods -o table', onTerminal)
  await command.says('Listing pods: 0 objects so far', 'stderr')
  release()
  await command.says('pods: watching in web, 1 object', 'stderr')
  server.faults.reset()
  server.update('pods', inWeb('a', {}, { status: { phase: 'Running' } }))
  server.compact()
  await command.says('status.phase: Pending → Running')
  await command.says('watching again', 'stderr')
  t.match(command.stdout, /TIME +EVENT +NAMESPACE +NAME +CHANGES/)
  t.ok(command.stdout.includes('\x1b[33mMODIFIED'))
  t.ok(command.stderr.includes('so far\x1b[?7h\r\x1b[K\x1b[2m'), 'the progress line is erased')
  const unerased = command.stderr.replace(/[^\n]*\r/g, '')
  t.match(unerased, /pods: retrying: .*\n.*pods: listing again: the history has expired/)
})

t.test('a terminal gets columns, and a line for as long as the view is stale', async t => {
  const { server, start } = await setUp(t)
  server.create('pods', inWeb('a'))
  const command = start('get pods --max-lag 5s', onTerminal)
  await command.says('watching in web', 'stderr')
  t.match(stripVTControlCharacters(command.stdout), /^TIME +EVENT +NAME +AGE\n\S+ +ADDED +a +\d+s\n$/)
  server.create('configmaps', inWeb('moves-the-version'))
  await until(() => server.checks.some(({ query }) => query.watch), '--max-lag seeks proof')
  const release = server.faults.fail({ kind: 'watch', status: 503, retryAfterSeconds: 0, times: Infinity })
  server.faults.reset()
  await command.says('pods: stale (disconnected): changes since', 'stderr')
  await command.says('pods (disconnected)', 'stderr')
  t.match(command.stderr, /STALE for \d+s, since [\d:]+: pods \(disconnected\)/)
  release()
  await command.says('watching again', 'stderr')
})

t.test("a Secret's values go into a pipe only with an explicit -o", async t => {
  const { server, start } = await setUp(t)
  const annotations = { applied: '{"stringData":{"password":"earlier"}}', copy: 'is hunter2', owner: 'ada' }
  server.create('secrets', inWeb('a', { annotations }, { type: 'Opaque', data: { password: btoa('hunter2') } }))
  const [unasked, asked] = [start('secrets'), start('secrets -o json')]
  await Promise.all([unasked.says('SYNCED'), asked.says('SYNCED'), unasked.says('Add -o json', 'stderr')])
  const { type, data, metadata } = unasked.events()[0].object
  t.strictSame([type, data, metadata.annotations], ['Opaque', undefined, { owner: 'ada' }])
  t.strictSame([asked.events()[0].object.data, asked.stderr], [{ password: btoa('hunter2') }, ''])
})
