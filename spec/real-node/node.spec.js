// One node serves all of these. Those that break only their own connections run side by side.
import { execFileSync } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { setTimeout as delay } from 'node:timers/promises'
import t from 'tap'
import { parse } from 'yaml'
import { attach, exec } from '../../lib/exec/index.js'
import { createClient } from '../../lib/index.js'
import { logs } from '../../lib/logs/index.js'
import { portForward } from '../../lib/port-forward/index.js'
import { startRelay } from '../../lib/testing/relay.js'
import { startSetups } from '../../scripts/package/setups.js'
import { startNode } from '../../scripts/real-node/node.js'
import { counter, createPod, podsPath, runPod, shell } from '../../scripts/real-node/workloads.js'
import { fromRoot, run } from '../cli/run.js'
import { collect, outline } from '../logs/support.js'
import { until } from '../support/until.js'
import { failureOf } from '../transport/harness.js'

const node = await startNode({ kubelet: { containerLogMaxSize: '1Mi' } })
const direct = await createClient(node.clientOptions)
t.teardown(async () => {
  await direct.close()
  await node.close()
})

const sh = (name, script, options) => exec(direct, { name, command: ['sh', '-c', script], ...options })
const quietly = { onError() {} }
const success = { exitCode: 0, confirmed: true, stderrDropped: 0 }
const numbersTo = length => Array.from({ length }, (_, index) => String(index + 1))

async function behindRelay(t) {
  const relay = await startRelay({ port: node.port })
  const client = await createClient({ ...node.clientOptions, server: `https://127.0.0.1:${relay.port}` })
  t.teardown(() => client.close().then(relay.close))
  return { client, relay }
}

/** Follows a new counter. `finish` stops it, and asserts that each of its lines came once. */
async function followCounter(t, client, name) {
  await createPod(node, name, counter)
  const seen = collect(logs(client, { name, ...quietly }))
  const flows = (count = seen.texts.length) => until(() => seen.texts.length > count + 10, `${name} flows`)
  await flows()
  const finish = async () => {
    await flows()
    await sh(name, 'touch /tmp/stop').exited
    await seen.done
    const count = Number(/^last (\d+)$/.exec(seen.texts.at(-1))[1])
    t.strictSame(
      outline(seen.events),
      ['STARTED', ...numbersTo(count), `last ${count}`, 'ENDED 0'],
      'logs are complete',
    )
  }
  return { flows, finish }
}

/** A command that has begun, and would succeed much later. */
async function startSleeper(client, options) {
  const run = exec(client, { name: 'idle', command: ['sh', '-c', 'sleep 1; echo begun; sleep 600'], ...options })
  await once(run.stdout, 'data')
  return run
}

async function ask({ localPort }) {
  const socket = connect(localPort, '127.0.0.1')
  socket.write('hello')
  const [answer] = await once(socket, 'data')
  return { socket, answer: answer.toString() }
}

await runPod(node, 'idle', 'nc -ll -p 7 -e cat')

t.test('the kubelet is not the root of this machine', async t => {
  const [kubelet] = readFileSync(`/proc/${node.kubelet.pid}/task/${node.kubelet.pid}/children`, 'utf8').split(' ')
  t.match(readFileSync(`/proc/${kubelet}/uid_map`, 'utf8'), /^\s*0\s+[1-9]\d*\s/)
})

t.test('on a healthy node', async t => {
  t.jobs = 20

  t.test('logs asked for before the start are complete, with no gap', async t => {
    // Debian 12's containerd drops what it has not yet written to the file when a container exits.
    const script = 'seq 10000; head -c 50000 /dev/zero | tr "\\0" x; echo; printf unfinished; sleep 2; exit 3'
    await createPod(node, 'early', script, { initContainers: [shell('init', 'echo prepared; sleep 2')] })
    const { events } = await collect(logs(direct, { name: 'early' })).done
    const last = ['x'.repeat(50_000), 'unfinished', 'ENDED 3']
    t.strictSame(outline(events, 'init'), ['STARTED', 'prepared', 'ENDED 0'])
    t.equal(outline(events, 'main').join(), ['STARTED', ...numbersTo(10_000), ...last].join())
    const tail = await collect(logs(direct, { name: 'early', container: 'main', follow: false, tailLines: 1 })).done
    t.strictSame(outline(tail.events), ['STARTED', ...last.slice(1)])
  })

  for (const fault of ['reset', 'blackHole']) {
    t.test(`logs outlive ${fault}`, async t => {
      const { client, relay } = await behindRelay(t)
      const { finish } = await followCounter(t, client, fault.toLowerCase())
      relay[fault]()
      await finish()
    })
  }

  t.test("logs go on into a container's next life", async t => {
    const script =
      'if [ -e /state/ran ]; then echo two; sleep 15; else touch /state/ran; echo one; sleep 10; exit 7; fi'
    await createPod(node, 'twice', '', {
      restartPolicy: 'OnFailure',
      volumes: [{ name: 'state', emptyDir: {} }],
      containers: [shell('main', script, { volumeMounts: [{ name: 'state', mountPath: '/state' }] })],
    })
    const { events } = await collect(logs(direct, { name: 'twice' })).done
    t.strictSame(outline(events), ['STARTED', 'one', 'ENDED 7', 'STARTED', 'two', 'ENDED 0'])
  })

  for (const [name, pauseMs] of Object.entries({ rotated: 0, 'rotated-slow': 36_000 })) {
    t.test(`under rotation every missing line is in a gap, with a reader that pauses for ${pauseMs} ms`, async t => {
      const wait = 'echo 0; until [ -e /tmp/go ]; do sleep 0.1; done'
      const burst = `seq $((i*300+1)) $((i*300+300)) | sed 's/$/ ${'.'.repeat(400)}/'`
      await createPod(node, name, `${wait}; for i in $(seq 0 299); do ${burst}; sleep 0.1; done; sleep 1`)
      const lines = []
      const gaps = []
      for await (const event of logs(direct, { name, ...quietly })) {
        if (event.type === 'GAP') gaps.push(event)
        if (event.type !== 'LINE') continue
        lines.push({ number: parseInt(event.text), time: event.time })
        if (event.text === '0') await sh(name, 'touch /tmp/go').exited.then(() => delay(pauseMs))
      }
      const steps = lines.map((line, index) => [line, lines[index + 1] ?? { number: 90_001, time: line.time }])
      const missing = steps.filter(([line, next]) => next.number !== line.number + 1)
      const isMarked = ([line, next]) => gaps.some(({ from, to }) => from <= line.time && to >= next.time)
      t.comment(`${lines.length} lines, ${missing.length} missing runs, ${gaps.length} gaps`)
      t.strictSame(
        missing.filter(([line, next]) => next.number <= line.number),
        [],
        'none is doubled',
      )
      // Gaps that meet may cover one run between them.
      for (const gap of gaps.toReversed()) gap.to = gaps.findLast(({ from }) => from <= gap.to).to
      t.strictSame(
        missing.filter(run => !isMarked(run)),
        [],
        'each is marked',
        { gaps },
      )
      t.strictSame([...new Set(gaps.map(({ reason }) => reason))], ['rotated'])
      if (pauseMs > 0) t.ok(missing.length > 0, 'and lines were lost, so that this shows something')
    })
  }

  t.test('exec gives both outputs and the exit code, and passes its arguments as they are', async t => {
    const words = ['a b', '', '$HOME', '&command=x', 'é+%20']
    const script = 'printf "[%s]" "$@"; echo oops >&2; exit 42'
    const run = exec(direct, { name: 'idle', command: ['sh', '-c', script, '-', ...words] })
    t.strictSame([await text(run.stdout), await text(run.stderr)], [words.map(word => `[${word}]`).join(''), 'oops\n'])
    t.strictSame(await run.exited, { ...success, exitCode: 42 })
    const missing = await failureOf(exec(direct, { name: 'idle', command: ['nothing'] }).exited)
    t.match(missing.message, /executable file not found/)
    const nowhere = await failureOf(exec(direct, { name: 'nobody', command: ['true'] }).exited)
    t.strictSame([nowhere.code, nowhere.mayHaveApplied], ['VIGIL_NOT_FOUND', false])
  })

  t.test('a terminal has its size, and is resized', async t => {
    const input = new PassThrough()
    const script =
      'for size in "24 80" "50 132"; do until [ "$(stty size)" = "$size" ]; do sleep 0.1; done; echo is $size; done'
    const run = sh('idle', `${script}; read word; exit $word`, { input, tty: { columns: 80, rows: 24 } })
    let output = ''
    run.stdout.on('data', chunk => (output += chunk))
    await until(() => output.includes('is 24 80'))
    run.resize({ columns: 132, rows: 50 })
    await until(() => output.includes('is 50 132'))
    input.write('0\n')
    t.strictSame(await run.exited, success)
  })

  t.test("attach joins the container's own process", async t => {
    // containerd joins stdin before stdout, and drops what it has not passed on when the container exits.
    const script = 'read word; sleep 2; echo got $word; sleep 4'
    await runPod(node, 'attached', '', { containers: [shell('main', script, { stdin: true })] })
    const session = attach(direct, { name: 'attached', input: 'this\n', closeStdin: false })
    t.equal(await text(session.stdout), 'got this\n')
    t.strictSame(await session.ended, { confirmed: true, stderrDropped: 0 })
  })

  t.test('100 MB go each way whole, past a reader that stops for longer than a dead connection may', async t => {
    const [sent, received] = [createHash('sha256'), createHash('sha256')]
    let sentBytes = 0
    async function* input() {
      for (; sentBytes < 100e6; sentBytes += 1e6) {
        const chunk = randomBytes(1e6)
        sent.update(chunk)
        yield chunk
      }
    }
    const run = exec(direct, { name: 'idle', command: ['cat'], input: input() })
    let sentInPause
    for await (const chunk of run.stdout) {
      sentInPause ??= await delay(11_000).then(() => sentBytes)
      received.update(chunk)
    }
    t.equal(received.digest('hex'), sent.digest('hex'))
    t.comment(`${sentInPause} bytes were sent by the end of the pause`)
    t.strictSame(await run.exited, { ...success, confirmed: false })
  })

  t.test('a slow reader gets all that a command wrote after stdin was closed', async t => {
    const run = sh('idle', 'cat; head -c 20000000 /dev/zero', { input: '' })
    await delay(11_000)
    t.equal((await buffer(run.stdout)).length, 20e6)
  })

  t.test('a terminal with no input gives its output', async t => {
    t.equal(await text(sh('idle', 'echo hello', { tty: true }).stdout), 'hello\r\n')
  })

  t.test('a program that does not exist has not started', async t => {
    for (const input of [undefined, '']) {
      const { message, mayHaveApplied } = await failureOf(
        exec(direct, { name: 'idle', command: ['nope'], input }).exited,
      )
      t.match([message, mayHaveApplied], [/^Cannot exec.*executable file not found/, false])
    }
  })

  t.test('a slow reader gets all that a command wrote before it exited', async t => {
    const run = sh('idle', 'sleep 4; head -c 6000000 /dev/zero')
    let bytes = 0
    for await (const chunk of run.stdout) {
      if (bytes === 0) await delay(11_000)
      bytes += chunk.length
    }
    t.strictSame([bytes, await run.exited], [6e6, success])
  })

  t.test('a command that leaves its input unread is not taken for dead', async t => {
    const run = sh('idle', 'sleep 11; head -c 3000000 | wc -c', { input: Buffer.alloc(3e6), closeStdin: false })
    t.strictSame([await text(run.stdout), await run.exited], ['3000000\n', success])
  })

  for (const input of [undefined, 'some input']) {
    t.test(`exec notices a dead connection, ${input ? 'after' : 'with no'} input`, async t => {
      const { client, relay } = await behindRelay(t)
      const run = await startSleeper(client, { input })
      relay.blackHole()
      const { code, mayHaveApplied } = await failureOf(run.exited)
      t.strictSame([code, mayHaveApplied], ['VIGIL_CONNECTION_DEAD', true])
    })
  }

  t.test('exec takes every kind of credential and proxy', async t => {
    const outcomeIn = async (kubeconfig, context) => {
      const client = await createClient({ kubeconfig, context })
      const run = exec(client, { name: 'idle', command: ['cat'], input: 'ok' })
      return text(run.stdout)
        .catch(({ code }) => code)
        .finally(() => client.close())
    }
    const withSetups = await startSetups(node)
    await withSetups(
      async (kubeconfig, outcomes) => {
        for (const [context, want] of Object.entries(outcomes))
          t.equal(await outcomeIn(kubeconfig, context), want, context)
      },
      // It refuses exec unless it is told otherwise.
      context => (context === 'kubectl proxy' ? 'VIGIL_FORBIDDEN' : undefined),
    )
  })

  t.test("the manual's examples and the command run with the manual's Role", async t => {
    const rbac = '/apis/rbac.authorization.k8s.io/v1/namespaces/default'
    await node.admin.create(`${rbac}/roles`, parse(readFileSync(fromRoot('docs/examples/streams-role.yaml'), 'utf8')))
    await node.admin.create(`${rbac}/rolebindings`, {
      metadata: { name: 'streams' },
      roleRef: { kind: 'Role', name: 'streams' },
      subjects: [{ kind: 'User', name: 'reader' }],
    })
    const settings = parse(readFileSync(node.kubeconfig, 'utf8'))
    settings.users[0].user.as = 'reader'
    const cwd = t.testdir({ kubeconfig: JSON.stringify(settings) })
    const env = { KUBECONFIG: join(cwd, 'kubeconfig') }
    const output = async (example, ...args) => {
      const program = run(t, args, { ...(example && { script: `docs/examples/${example}` }), cwd, env })
      t.strictSame([await program.exit, program.stderr], [0, ''], example ?? 'kubevigil logs')
      return program.stdout
    }
    await createPod(node, 'brief', 'echo hello; sleep 1')
    const main = shell('main', 'echo welcome >/tmp/index.html; httpd -f -h /tmp', {
      readinessProbe: { exec: { command: ['sh', '-c', 'netstat -ltn | grep :80'] }, periodSeconds: 1 },
    })
    await createPod(node, 'site', '', { containers: [main] })
    const spec = { selector: { pod: 'site' }, ports: [{ port: 80 }] }
    await node.admin.create('/api/v1/namespaces/default/services', { metadata: { name: 'site' }, spec })

    t.equal(await output('ci-runner.js', 'echo built | tee /out/result; sleep 1', 'out.tar'), 'built\n')
    t.equal(execFileSync('tar', ['-xOf', 'out.tar', './result'], { cwd, encoding: 'utf8' }), 'built\n')
    t.strictSame(await node.admin.list('/apis/batch/v1/namespaces/default/jobs'), [])
    t.equal(await output(undefined, 'logs', 'brief'), 'hello\n')
    t.equal(await output('exec.js', 'idle'), 'apple\npear\n\nexit code 0, unconfirmed\n')
    await direct.waitFor('pods', { namespace: 'default', name: 'site' }, pod => pod.status.containerStatuses?.[0].ready)
    t.equal(await output('port-forward.js', 'site'), 'welcome\n\n')
    const job = { template: { spec: { restartPolicy: 'Never', containers: [shell('main', 'echo done; sleep 1')] } } }
    await node.admin.create('/apis/batch/v1/namespaces/default/jobs', { metadata: { name: 'report' }, spec: job })
    t.equal(await output('logs.js', 'report'), 'done\nmain exited with 0\n')
    t.equal(await output(undefined, 'logs', 'job/report'), 'done\n')
  })

  t.test('port-forward resets a connection that was cut, and serves the next', async t => {
    const { client, relay } = await behindRelay(t)
    const forward = await portForward(client, { name: 'idle', port: 7, localPort: 0, ...quietly })
    const { socket } = await ask(forward)
    relay.reset()
    t.equal((await once(socket, 'error'))[0].code, 'ECONNRESET')
    t.equal(await text(connect(forward.localPort, '127.0.0.1').end('half closed')), 'half closed')
  })

  t.test("port-forward outlives the replacement of a Service's pods", async t => {
    const serve = name => {
      const main = shell('main', `nc -ll -p 8080 -e echo ${name}`, {
        ports: [{ name: 'web', containerPort: 8080 }],
        readinessProbe: { exec: { command: ['sh', '-c', 'netstat -ltn | grep 8080'] }, periodSeconds: 1 },
      })
      const spec = { terminationGracePeriodSeconds: 1, containers: [main] }
      return node.admin.create(podsPath, { metadata: { name, labels: { app: 'web' } }, spec })
    }
    const spec = { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 'web' }] }
    await node.admin.create('/api/v1/namespaces/default/services', { metadata: { name: 'web' }, spec })
    const forward = await portForward(direct, { service: 'web', port: 80, localPort: 0, ...quietly })
    t.teardown(() => forward.close())
    for (const name of ['old', 'new']) {
      await serve(name)
      await direct.waitFor('pods', { namespace: 'default', name }, pod => pod.status.containerStatuses?.[0].ready)
      t.equal(await text(connect(forward.localPort, '127.0.0.1')), `${name}\n`)
      await node.admin.delete(`${podsPath}/${name}`)
    }
  })
})

for (const [name, restart] of Object.entries({
  kubelet: () => node.kubelet.restart(),
  apiserver: () => node.replicas[0].restart({ graceMs: 1000 }),
})) {
  t.test(`when the ${name} restarts`, async t => {
    const { finish, flows } = await followCounter(t, direct, name)
    const runs = await Promise.all([startSleeper(direct), startSleeper(direct, { input: 'closed' })])
    const forward = await portForward(direct, { name: 'idle', port: 7, localPort: 0, ...quietly })
    t.teardown(() => forward.close())
    await restart()
    for (const run of runs) {
      t.match(await failureOf(run.exited), { message: /outcome .* is unknown/, mayHaveApplied: true })
    }
    await flows()
    const { socket, answer } = await ask(forward)
    socket.destroy()
    t.equal(answer, 'hello')
    await finish()
  })
}
