import { once } from 'node:events'
import { existsSync, lstatSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { startTestServer } from '../../lib/testing/index.js'
import { until } from '../support/until.js'
import { inWeb, setUp } from './run.js'

t.jobs = 3

const textOf = folder => (existsSync(join(folder, 'place')) ? readFileSync(join(folder, 'place'), 'utf8') : '')
const saved = (folder, version) => until(() => textOf(folder).includes(`"${version}"`), `${version} is saved`)
// A save in mid-list has no version to resume from, and on a loaded machine the first save comes that early.
const isPastLists = text => Object.values(JSON.parse(text).watches).every(({ scopes }) => scopes[0]?.resourceVersion)
const versionsIn = events => events.flatMap(({ object }) => object?.metadata.resourceVersion ?? [])

t.test('kill -9 in the middle of a stream of changes to two resources loses none', async t => {
  const { server, folder, start } = await setUp(t, { historyLimit: Infinity })
  const line = 'pods,cm --checkpoint place'
  const made = []
  const churn = () => made.push(server.create(made.length % 2 ? 'pods' : 'configmaps', inWeb(`o${made.length}`)))
  const timer = setInterval(churn, 5)
  t.teardown(() => clearInterval(timer))
  const printed = []
  for (const eventsAfterSave of [0, 30, null]) {
    const command = start(line)
    const before = textOf(folder)
    if (eventsAfterSave !== null) await until(() => textOf(folder) !== before && isPastLists(textOf(folder)))
    const count = command.events().length
    await until(() => command.events().length >= count + (eventsAfterSave ?? 1))
    t.equal(await command.stop('SIGKILL'), 'SIGKILL')
    printed.push(...command.events())
  }
  clearInterval(timer)
  const lists = server.counts.list
  churn()
  churn()
  const last = start(line)
  for (const { metadata } of made.slice(-2)) await last.says(metadata.uid)
  await last.stop()
  const seen = new Set(versionsIn([...printed, ...last.events()]))
  t.strictSame(
    made.filter(({ metadata }) => !seen.has(metadata.resourceVersion)),
    [],
  )
  t.equal(server.counts.list, lists, 'it resumed with no list')
  t.notOk(last.stdout.includes(made[0].metadata.uid), 'and did not start over')
})

t.test('a quiet spell saves the last event and bookmark; expiry then gives the net changes', async t => {
  const { server, folder, start } = await setUp(t)
  for (const name of ['kept', 'gone']) server.create('pods', inWeb(name))
  const first = start('pods --checkpoint place')
  await first.says('SYNCED')
  await saved(folder, server.create('pods', inWeb('last')).metadata.resourceVersion)
  server.create('nodes', inWeb('unrelated'))
  server.bookmark()
  await saved(folder, server.resourceVersion)
  await first.stop('SIGKILL')
  server.delete('pods', 'gone', 'web')
  server.compact()
  const second = start('po --checkpoint place')
  await second.says('"relist"')
  t.strictSame(
    second.story().filter(line => line !== 'SYNCED resume'),
    ['DELETED gone', 'SYNCED relist'],
  )
})

for (const signal of ['SIGKILL', 'SIGINT']) {
  t.test(`events that a stalled reader has not taken come again after ${signal}`, async t => {
    const { server, folder, start } = await setUp(t)
    const first = start('pods --checkpoint place')
    await saved(folder, server.resourceVersion)
    first.child.stdout.pause()
    const made = Array.from({ length: 300 }, (_, n) =>
      server.create('pods', inWeb(`p${n}`, {}, { data: 'x'.repeat(10_000) })),
    )
    await until(() => first.child.stdout.readableLength > 0)
    first.child.kill(signal)
    await once(first.child, 'exit')
    first.child.stdout.resume()
    t.equal(await first.exit, signal === 'SIGINT' ? 0 : signal)
    t.ok(first.events().length < made.length)
    const second = start('pods --checkpoint place')
    await second.says('"p299"')
    await second.stop()
    t.equal(new Set(versionsIn([...first.events(), ...second.events()])).size, made.length)
  })
}

t.test('Ctrl-C saves through a link, and a file that does not fit is refused and left alone', async t => {
  const { server, folder, start } = await setUp(t)
  server.create('pods', inWeb('a'))
  writeFileSync(join(folder, 'place'), '')
  symlinkSync('place', join(folder, 'link'))
  const first = start('pods --checkpoint link')
  await first.says('SYNCED')
  t.equal(await first.stop(), 0)
  const text = textOf(folder)
  t.match(JSON.parse(text), { format: 1, watches: { pods: { scopes: [{ resourceVersion: server.resourceVersion }] } } })
  t.ok(lstatSync(join(folder, 'link')).isSymbolicLink())
  t.strictSame(readdirSync(folder).sort(), ['kubeconfig', 'link', 'place'])

  writeFileSync(join(folder, 'edited'), text.replace('web/a', 'web/b'))
  const other = await startTestServer()
  t.teardown(() => other.close())
  writeFileSync(join(folder, 'other'), JSON.stringify(other.kubeconfig))
  for (const [line, message] of [
    ['pods --checkpoint place --kubeconfig other -n web', /another cluster.*--cluster-id/],
    ['pods,cm --checkpoint place', /is for pods, not configmaps, pods/],
    ['pods -A --checkpoint place', /is for namespace "web", not all.*Delete the --checkpoint file/],
    ['pods --checkpoint edited', /damaged/],
    ['pods --checkpoint kubeconfig', /kubeconfig is damaged, or is no checkpoint file/],
    ['pods --checkpoint absent/place', /absent\/place: no such file or directory\.$/m],
    ['pods --checkpoint .', /not a regular file/],
  ]) {
    const command = start(line)
    t.strictSame([await command.exit, command.stdout], [1, ''])
    t.match(command.stderr, message)
  }
  t.equal(textOf(folder), text)
})

t.test('a stored file of format 1 opens whole', async t => {
  const { server, folder, start } = await setUp(t)
  writeFileSync(join(folder, 'place'), readFileSync(new URL('fixtures/checkpoint-file-format-1.json', import.meta.url)))
  server.faults.fail({ kind: 'watch', status: 410, times: 2 })
  const command = start('pods -n web,db -l tier --cluster-id sample --checkpoint place')
  await command.says('SYNCED')
  await command.stop()
  t.strictSame(command.story().sort(), ['DELETED api-0', 'DELETED api-1', 'DELETED pg-0', 'SYNCED relist'])
})

t.test('an event that a full disk cut short comes again, on a line of its own', async t => {
  const { server, folder, start } = await setUp(t)
  const lines = () => readFileSync(join(folder, 'events'), 'utf8').split('\n')
  // A limit on the file's size gives the same short write as a full disk.
  const appending = blocks => ({ through: ['/bin/sh', '-c', `ulimit -f ${blocks}; exec "$@" >> events`, 'sh'] })
  const full = start('pods --checkpoint place', appending(8))
  await saved(folder, server.resourceVersion)
  const { metadata } = server.create('pods', inWeb('a', {}, { data: 'x'.repeat(10_000) }))
  t.equal(await full.exit, 1)
  t.match(full.stderr, /Cannot write the output/)
  for (let restart = 0; restart < 2; restart++) {
    const count = lines().length
    const command = start('pods --checkpoint place', appending('unlimited'))
    await until(() => lines().length > count)
    await saved(folder, metadata.resourceVersion)
    t.equal(await command.stop(), 0)
  }
  const [first, half, ...rest] = lines().slice(0, -1)
  t.match(half, /^{"type":"ADDED".*x$/)
  t.strictSame(
    [first, ...rest].map(line => JSON.parse(line).type),
    ['SYNCED', 'SYNCED', 'ADDED', 'SYNCED'],
  )
})

for (const file of ['place', 'a-path-too-long-for-a-socket'.repeat(4)]) {
  t.test(`a second command is refused the file ${file.slice(0, 12)}, until the first has died`, async t => {
    const { folder, start } = await setUp(t)
    const first = start(`pods --checkpoint ${file}`)
    await first.says('SYNCED')
    const second = start(`pods --checkpoint ${join(folder, file)}`)
    t.strictSame([await second.exit, second.stdout], [1, ''])
    t.match(second.stderr, /is in use by another command/)
    await first.stop('SIGKILL')
    const third = start(`pods --checkpoint ${file}`)
    await third.says('SYNCED')
    t.equal(await third.stop(), 0)
    t.strictSame(readdirSync(folder).sort(), ['kubeconfig', file].sort())
  })
}
