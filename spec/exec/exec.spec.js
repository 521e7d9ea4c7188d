import { once } from 'node:events'
import { PassThrough, Readable } from 'node:stream'
import { buffer, text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import t from 'tap'
import { attach, exec } from '../../lib/exec/index.js'
import { passUntil, startNode } from '../logs/support.js'
import { FakeClock } from '../support/fake-clock.js'
import { until } from '../support/until.js'
import { failureOf } from '../transport/harness.js'

const success = { exitCode: 0, confirmed: true, stderrDropped: 0 }
const forEver = () => new Promise(() => {})
const cat = ({ stdin, stdout }) => pipeline(stdin, stdout, { end: false })

/** `start` runs a command whose far end is `handler`. */
async function setUp(t, handler, options) {
  const node = await startNode(t, options)
  node.runPod('web')
  node.server.onExec(handler)
  const clock = new FakeClock()
  const start = options => exec(node.client, { name: 'web', command: ['program'], clock, ...options })
  const sent = () => node.server.requests.filter(({ path }) => path.includes('/exec')).length
  return { ...node, clock, start, sent }
}

/** A command that has written, and will not end. */
async function setUpBegun(t, options) {
  const scene = await setUp(t, ({ stdout }) => (stdout.write('begun'), forEver()))
  const run = scene.start(options)
  await once(run.stdout, 'readable')
  return { ...scene, run }
}

t.jobs = 4

t.test('it gives both outputs and the exit code, and passes arguments as they are', async t => {
  const { start } = await setUp(t, ({ command, stdout, stderr }) => {
    stdout.write(JSON.stringify(command))
    stderr.write('oops')
    return 42
  })
  const command = ['echo', 'a b', '', '$HOME', '&command=x', 'é+%20\n']
  const run = start({ command })
  t.strictSame(await run.exited, { ...success, exitCode: 42 })
  t.strictSame([JSON.parse(await text(run.stdout)), await text(run.stderr)], [command, 'oops'])
})

t.test('the end of input closes stdin, and leaves a success unconfirmed', async t => {
  const { server, start } = await setUp(t, cat)
  for (const input of ['aé', Buffer.from('aé'), Readable.from(['a', Buffer.from('é')]), '']) {
    const run = start({ input })
    t.strictSame([await text(run.stdout), await run.exited], [input && 'aé', { ...success, confirmed: false }])
  }
  server.faults.fail({ subresource: 'log', status: 403 })
  t.equal((await start({ input: '' }).exited).exitCode, 0, 'with no right to logs too')
  server.onExec(async ({ stdin }) => (await once(stdin, 'data'), 0))
  t.strictSame(await start({ input: 'x', closeStdin: false }).exited, success)
  server.onExec(() => 1)
  t.strictSame(await start({ input: 'x' }).exited, { ...success, exitCode: 1 })
})

for (const [what, cut, options, code] of [
  ['a reset', ({ server }) => server.faults.reset(), {}, 'VIGIL_CONNECTION_LOST'],
  ['a kubelet that stops', ({ server }) => server.faults.stopKubelet(), {}, 'VIGIL_CONNECTION_LOST'],
  ['a false success', ({ server }) => server.faults.stopKubelet(), { input: '' }, 'VIGIL_CONNECTION_LOST'],
  ['close()', ({ run }) => run.close(), {}, 'VIGIL_CLOSED'],
  ["the client's close()", ({ client }) => client.close(), {}, 'VIGIL_CLOSED'],
]) {
  t.test(`after ${what} the outcome is unknown, and the command is not sent again`, async t => {
    const scene = await setUpBegun(t, options)
    await cut(scene)
    const error = await failureOf(scene.run.exited)
    t.match(error, { code, mayHaveApplied: true, message: /^The outcome of exec in default\/web is unknown/ })
    const chunks = scene.run.stdout[Symbol.asyncIterator]()
    t.equal(String((await chunks.next()).value), 'begun', 'what had arrived comes first')
    t.equal(await failureOf(chunks.next()), error)
    t.strictSame([scene.sent(), scene.clock.pendingTimers], [1, 0])
  })
}

t.test('a refusal says whether the command may have started, and is not retried', async t => {
  const { server, start, sent } = await setUp(t, () => Promise.reject(new Error('executable file not found')))
  const outcome = options => failureOf(start(options).exited)
  t.match(await outcome({ name: 'wbe' }), { code: 'VIGIL_NOT_FOUND', mayHaveApplied: false, message: /^Cannot exec/ })
  t.match(await outcome({ container: 'app' }), {
    mayHaveApplied: false,
    message: /container app is not valid.*\. Check option "container"\.$/,
  })
  for (const [status, mayHaveApplied] of Object.entries({ 403: false, 429: false, 503: true })) {
    server.faults.fail({ subresource: 'exec', status: Number(status) })
    t.equal((await outcome()).mayHaveApplied, mayHaveApplied, status)
  }
  t.match(await outcome(), { code: 'VIGIL_SERVER', message: /executable file not found/ })
  t.match(await outcome({ signal: AbortSignal.abort() }), { code: 'VIGIL_ABORTED', mayHaveApplied: false })
  t.equal(sent(), 6)
})

t.test('input that fails never closes stdin in good order', async t => {
  const { start } = await setUp(t, cat)
  const input = new PassThrough()
  const run = start({ input })
  input.write('half')
  await once(run.stdout, 'data')
  input.destroy(new Error('disk gone'))
  t.match(await failureOf(run.exited), { code: 'VIGIL_CALLBACK', message: /disk gone/, mayHaveApplied: true })
  t.match(await failureOf(start({ input: Readable.from([1]) }).exited), { message: /must give text or bytes/ })
})

t.test('a dead connection is noticed within 10 s', async t => {
  const { server, run, clock } = await setUpBegun(t)
  server.faults.blackHole()
  await clock.advance(10_000)
  t.match(await failureOf(run.exited), { code: 'VIGIL_CONNECTION_DEAD', mayHaveApplied: true })
})

t.test('a command that is silent is not dead, nor is one that leaves its input unread', async t => {
  let isLate = false
  const { start, clock, sent } = await setUp(t, async ({ stdin, stdout }) => {
    await until(() => isLate)
    stdout.write(String((await buffer(stdin)).length))
  })
  // The last is more than the sockets hold, so no ping can follow it.
  const runs = [start(), start({ input: Buffer.alloc(1e6) }), start({ input: Buffer.alloc(40e6) })]
  await until(() => sent() === 3 && clock.pendingTimers === 3)
  await passUntil(clock, () => clock.now() > 20_000, 250)
  isLate = true
  t.strictSame(await Promise.all(runs.map(({ stdout }) => text(stdout))), ['0', '1000000', '40000000'])
})

t.test('a reader that stops holds up the process and its input, and loses nothing', async t => {
  const { start, clock } = await setUp(t, cat)
  const chunk = Buffer.alloc(2 ** 20)
  let [taken, total] = [0, 100e6]
  async function* input() {
    for (; taken < total; taken += chunk.length) yield chunk
  }
  const run = start({ input: input() })
  await until(() => run.stdout.isFull)
  await passUntil(clock, () => clock.now() > 60_000, 1000)
  t.ok(taken < total, `it took only ${taken} bytes, which the sockets hold`)
  total = 0
  let received = 0
  for await (const { length } of run.stdout) received += length
  t.strictSame([received, (await run.exited).exitCode], [taken, 0])
})

t.test('once stdin is closed, much more output is taken, since the server may drop what has to wait', async t => {
  const { start } = await setUp(t, ({ stdout }) => void stdout.write(Buffer.alloc(30e6)))
  const run = start({ input: '' })
  t.equal((await run.exited).exitCode, 0)
  t.equal((await buffer(run.stdout)).length, 30e6)
})

t.test('a success is refused if the end of the output may have been dropped while it waited', async t => {
  const { start, clock } = await setUp(t, ({ stdout, command }) => void stdout.write(Buffer.alloc(Number(command[1]))))
  const readLate = async bytes => {
    const run = start({ input: '', command: ['write', String(bytes)] })
    await until(() => run.stdout.isFull)
    await clock.advance(1000)
    run.stdout.resume()
    return run.exited
  }
  t.match(await failureOf(readLate(36e6)), { mayHaveApplied: true, message: /may have dropped the end of the output/ })
  t.equal((await readLate(60e6)).exitCode, 0, 'the process cannot have ended while so much was still to come')
})

t.test('a container that is not running is named as the cause', async t => {
  const { start, addPod } = await setUp(t, cat)
  addPod('waiting')
  for (const input of [undefined, '']) {
    const error = await failureOf(start({ name: 'waiting', input }).exited)
    t.match(error, { mayHaveApplied: false, message: /^Cannot exec in default\/waiting. Its container is not running/ })
  }
})

t.test('an unread stderr blocks nothing, and keeps its end', async t => {
  const { start } = await setUp(t, ({ stderr }) => void stderr.write(`${'x'.repeat(3e6)}end`))
  const run = start()
  const { stderrDropped } = await run.exited
  const kept = await text(run.stderr)
  t.strictSame([kept.slice(-3), kept.length <= 2 ** 20, kept.length + stderrDropped], ['end', true, 3e6 + 3])
  const read = start()
  t.strictSame([(await text(read.stderr)).length, await read.exited], [3e6 + 3, success], 'one that is read is whole')
})

t.test('a terminal has its sizes, and one output', async t => {
  const { start } = await setUp(t, async ({ tty, sizes, stdout, stderr }) => {
    stdout.write('ready')
    await until(() => sizes.length === 2)
    stderr.write(JSON.stringify({ tty, sizes }))
  })
  const sizes = [
    { columns: 80, rows: 24 },
    { columns: 132, rows: 50 },
  ]
  const run = start({ tty: sizes[0], input: '' })
  const chunks = run.stdout[Symbol.asyncIterator]()
  await chunks.next()
  t.throws(() => run.resize({ columns: 0, rows: 1 }), { code: 'VIGIL_INVALID_OPTION' })
  run.resize(sizes[1])
  t.strictSame([JSON.parse(await text(chunks)), await run.exited], [{ tty: true, sizes }, success])
})

t.test('attach ends with the output, and says so if it was cut', async t => {
  const { server, client } = await setUp(t, cat)
  const session = attach(client, { name: 'web', input: 'hello' })
  t.strictSame([await text(session.stdout), await session.ended], ['hello', { confirmed: false, stderrDropped: 0 }])
  server.onExec(() => server.faults.stopKubelet())
  t.match(await failureOf(attach(client, { name: 'web' }).ended), { message: /outcome of attach .* is unknown/ })
})

t.test('mistakes are named', async t => {
  const { client, start } = await setUp(t, cat)
  for (const [options, message] of [
    [{ command: 'ls -l' }, /a list of strings/],
    [{ command: [] }, /a list of strings/],
    [{ command: ['echo', 'a\0b'] }, /no NUL/],
    [{ command: undefined }, /needs option "command"/],
    [{ name: '../nodes' }, /name/],
    [{ input: 1 }, /text, bytes/],
    [{ stdin: 'x' }, /stdin/],
  ]) {
    t.throws(() => start(options), { code: 'VIGIL_INVALID_OPTION', message }, JSON.stringify(options))
  }
  t.throws(() => attach(client, { name: 'web', command: ['sh'] }), { message: /command/ })
  t.throws(() => exec(Promise.resolve(client), {}), { message: /Await createClient/ })
})
