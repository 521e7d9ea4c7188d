import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import t from 'tap'
import { fromRoot, inWeb, setUp } from './run.js'

const terminal = { node: ['--import', fromRoot('spec/cli/pretend-terminal.js')] }
const selector = { matchLabels: { app: 'api' } }

async function setUpPods(t, ...names) {
  const scene = await setUp(t)
  const containers = names.map(name => {
    const spec = { restartPolicy: 'Never', containers: [{ name: 'main' }] }
    const status = { conditions: [{ type: 'Ready', status: 'True' }] }
    scene.server.create('pods', inWeb(name, { labels: selector.matchLabels }, { spec, status }))
    const container = scene.server.container(name, { namespace: 'web' })
    container.start()
    return container
  })
  return { ...scene, containers }
}

t.jobs = 3

t.test('logs by name go through a cut into a pipe as they are, and end with the pod', async t => {
  const { server, start, containers } = await setUpPods(t, 'a')
  containers[0].log('skipped', '\x1b[2Jone')
  const command = start('logs a --tail=1')
  await command.says('one')
  server.faults.endLogs({ message: 'unable to retrieve container logs' })
  containers[0].log('two')
  containers[0].exit(3)
  t.strictSame([await command.exit, command.stdout], [0, '\x1b[2Jone\ntwo\n'])
})

t.test('on a terminal each pod has a coloured prefix, and a line keeps only its colours', async t => {
  const { server, start, containers } = await setUpPods(t, 'a', 'b')
  server.create('deployments', inWeb('api', {}, { spec: { selector } }))
  containers[0].log('\x1b[31mred\t\x1b[2J\x1b]0;title\x07\r\u009b')
  const command = start('logs deploy/api', terminal)
  await command.says('red')
  containers[1].log('plain')
  await command.says('plain')
  t.strictSame(command.stdout.split('\n'), [
    '\x1b[36m[a/main]\x1b[0m \x1b[31mred\t\\u001b[2J\\u001b]0;title\\u0007\\u000d\\u009b\x1b[0m',
    '\x1b[32m[b/main]\x1b[0m plain',
    '',
  ])
})

t.test('--checkpoint resumes, and a gap goes to stderr', async t => {
  const { server, start, containers } = await setUpPods(t, 'a', 'b')
  const line = 'logs -l app=api --checkpoint place.json'
  for (const container of containers) container.log('old')
  const first = start(line)
  await first.says('old\nold\n')
  t.equal(await first.stop(), 130, 'an interrupted log is no success')
  containers[0].log('new')
  server.delete('pods', 'b', 'web')
  const second = start(`${line} --follow=false --prefix`)
  t.strictSame([await second.exit, second.stdout], [0, '[a/main] new\n'])
  t.match(second.stderr, /b\/main: lines may be missing from \d.* to the end: the pod went/)
})

t.test('the logs of a Job end with it', async t => {
  const { server, start, containers } = await setUpPods(t, 'a')
  server.addResource({ group: 'batch', version: 'v1', resource: 'jobs', kind: 'Job' })
  const job = server.create('jobs', inWeb('build', {}, { spec: { selector } }))
  containers[0].log('one')
  const command = start('logs job/build')
  await command.says('one')
  containers[0].write('two')
  containers[0].exit()
  server.update('jobs', { ...job, status: { conditions: [{ type: 'Complete', status: 'True' }] } })
  t.strictSame([await command.exit, command.stdout, command.stderr], [0, 'one\ntwo\n', ''])
})

t.test('port-forward outlives a reset', async t => {
  const { server, start } = await setUpPods(t, 'a')
  const spec = { selector: selector.matchLabels, ports: [{ port: 80, targetPort: 8080 }] }
  server.create('services', inWeb('api', {}, { spec }))
  server.onPortForward((connection, { pod, port }) => connection.end(`${pod}:${port}`))
  const command = start('port-forward svc/api :80')
  await command.says('\n')
  const [, port] = /^Forwarding from 127\.0\.0\.1:(\d+) -> 80\n$/.exec(command.stdout)
  server.faults.reset()
  t.equal(await text(connect(Number(port), '127.0.0.1')), 'a:8080')
  t.equal(await command.stop(), 0)
})

t.test('mistakes are named', async t => {
  const { start } = await setUpPods(t, 'a')
  const rows = [
    ['logs', 2, /Name one pod/],
    ['logs a -o json', 2, /no flag --output/],
    ['logs nobody', 1, /no pod web\/nobody/],
    ['port-forward a 80:x:1', 2, /is not a port/],
  ]
  for (const [line, code, message] of rows) {
    const command = start(line)
    t.match([await command.exit, command.stderr], [code, message], line)
  }
})
