import t from 'tap'
import { VigilError } from '../../lib/index.js'
import { resourceClient } from '../../lib/resource/writes.js'
import { FakeClock } from '../support/fake-clock.js'

const key = { namespace: 'web', name: 'a' }
const path = '/apis/example.com/v1/namespaces/web/widgets'
const widget = { metadata: key, spec: { size: 1 } }
const typed = { apiVersion: 'example.com/v1', kind: 'Widget', ...widget }
const stored = { ...typed, metadata: { ...key, uid: 'u', resourceVersion: '7' } }
const never = () => new Promise(() => {})

function reply(status, body, headers = {}) {
  async function* chunks() {
    yield new TextEncoder().encode(JSON.stringify(await (typeof body === 'function' ? body() : body)))
  }
  return { status, headers, body: chunks() }
}

const refusal = (code, fields, headers) => () => reply(code, { kind: 'Status', ...fields }, headers)
const failure = (code, cause) => () => Promise.reject(new VigilError(code, 'It failed.', { cause }))
const throttled = seconds => refusal(429, {}, { 'retry-after': String(seconds) })

/** A client over a transport that ignores signals, gives `answers` in turn, and then succeeds. */
function setUp(answers = [], resource = 'widgets') {
  const world = { clock: new FakeClock(() => 0), closing: new AbortController(), sent: [], lookups: 0, version: 'v1' }
  const entry = (resource, kind, scope) => ({ resource, scope, responseKind: { kind } })
  const resources = [entry('widgets', 'Widget', 'Namespaced'), entry('tokenreviews', 'TokenReview', 'Cluster')]
  async function request({ signal: _, ...rest }) {
    if (!/^\/apis?$/.test(rest.path)) {
      world.sent.push(JSON.parse(JSON.stringify({ ...rest, body: rest.body && JSON.parse(rest.body) })))
      return answers.shift()?.() ?? reply(200, stored)
    }
    world.lookups++
    const group = { metadata: { name: 'example.com' }, versions: [{ version: world.version, resources }] }
    return reply(200, { kind: 'APIGroupDiscoveryList', items: rest.path === '/apis' ? [group] : [] })
  }
  return Object.assign(world, { widgets: resourceClient({ request }, resource, world.closing.signal, world.clock) })
}

/** How a call ends, given all the time that it may take. */
async function outcome({ clock }, call) {
  const ended = call.catch(error => error)
  await clock.advance(60_000)
  return ended
}

t.test('each call sends one request', async t => {
  const preconditions = { uid: 'u', resourceVersion: '6' }
  const guarded = { ...key, ...preconditions }
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: key }
  const remove = { op: 'remove', path: '/spec' }
  for (const [call, method, suffix, query, type, body] of [
    [it => it.get(stored.metadata, { subresource: 'scale' }), 'GET', '/a/scale', {}],
    [it => it.create(widget, { dryRun: true }), 'POST', '', { dryRun: 'All' }, 'json', typed],
    [it => it.create(eviction, { subresource: 'eviction' }), 'POST', '/a/eviction', {}, 'json', eviction],
    [it => it.update(widget, { preconditions }), 'PUT', '/a', {}, 'json', { ...typed, metadata: guarded }],
    [it => it.update(widget, { subresource: 'status', dryRun: false }), 'PUT', '/a/status', {}, 'json', typed],
    [
      it => it.apply(widget, { fieldManager: 'me', force: true }),
      ...['PATCH', '/a', { fieldManager: 'me', force: true }, 'apply-patch+yaml', typed],
    ],
    [it => it.patch(key, { spec: null }), 'PATCH', '/a', {}, 'merge-patch+json', { spec: null }],
    [
      it => it.patch(key, {}, { type: 'strategic', preconditions }),
      ...['PATCH', '/a', {}, 'strategic-merge-patch+json', { metadata: preconditions }],
    ],
    [
      it => it.patch(key, [remove], { preconditions: { uid: 'u', resourceVersion: undefined } }),
      ...['PATCH', '/a', {}, 'json-patch+json', [remove, { op: 'replace', path: '/metadata/uid', value: 'u' }]],
    ],
    [it => it.delete({ ...key, name: 'a?b' }, { dryRun: true }), 'DELETE', '/a%3Fb', { dryRun: 'All' }],
    [
      it => it.delete(key, { propagationPolicy: 'Orphan', preconditions, dryRun: true }),
      ...['DELETE', '/a', { dryRun: 'All', propagationPolicy: 'Orphan' }, 'json'],
      { preconditions, propagationPolicy: 'Orphan', dryRun: ['All'] },
    ],
    [it => it.delete(key, { gracePeriodSeconds: 0 }), 'DELETE', '/a', { gracePeriodSeconds: 0 }],
    [
      it => it.delete(guarded),
      'DELETE',
      '/a',
      {},
      'json',
      { preconditions: { uid: 'u' }, propagationPolicy: 'Background' },
    ],
    [it => it.patch(guarded, {}), 'PATCH', '/a', {}, 'merge-patch+json', { metadata: { uid: 'u' } }],
    [it => it.create(widget, { fieldValidation: 'Warn' }), 'POST', '', { fieldValidation: 'Warn' }, 'json', typed],
    [
      it => it.create({ ...eviction, metadata: guarded }, { subresource: 'eviction' }),
      ...['POST', '/a/eviction', {}, 'json'],
      { ...eviction, metadata: guarded, deleteOptions: { preconditions: { uid: 'u' } } },
    ],
  ]) {
    const { widgets, sent, clock } = setUp()
    await call(widgets)
    const content = type && { body, headers: { 'content-type': `application/${type}` } }
    const defaults = { DELETE: { propagationPolicy: 'Background' }, GET: {} }[method] ?? { fieldValidation: 'Strict' }
    t.strictSame(sent, [{ method, path: path + suffix, query: { ...defaults, ...query }, ...content }], String(call))
    t.equal(clock.pendingTimers, 0)
  }
})

t.test('a bad call is refused before anything is sent, discovery included', async t => {
  for (const [call, message] of [
    [it => it.delete({ namespace: 'web', name: undefined }), /delete\(\) needs a name/],
    [it => it.delete({ namespace: 'web', name: '' }), /needs a name/],
    [it => it.delete({ namespace: 'web', generateName: 'a-' }), /needs a name/],
    [it => it.delete(), /needs a name/],
    [it => it.delete('a'), /needs a name/],
    [it => it.delete(widget), /needs a name/],
    [it => it.delete({ ...key, name: '..' }), /name "\.\." is not valid/],
    [it => it.delete({ ...key, name: 5 }), /name 5 is not valid/],
    [it => it.delete(key, { dryrun: true }), /no option "dryrun"/],
    [it => it.delete(key, { preconditions: { version: '1' } }), /no option "version"/],
    [it => it.patch({}, {}), /patch\(\) needs a name/],
    [it => it.patch(key), /merge patch must be an object/],
    [it => it.patch(key, {}, { type: 'json' }), /list of operations/],
    [it => it.patch(key, [], { type: 'strategic' }), /must be an object/],
    [it => it.create({ metadata: { namespace: 'web' } }), /create\(\) needs a name/],
    [it => it.create(null), /needs a name/],
    [it => it.update({ metadata: { generateName: 'a-' } }), /update\(\) needs a name/],
    [it => it.apply(widget), /fieldManager/],
    [it => it.create({ ...widget, spec: { replicas: NaN } }), /at \.spec\.replicas is NaN/],
    [it => it.create(widget, { fieldValidation: 'strict' }), /one of Strict, Warn, Ignore/],
  ]) {
    const world = setUp()
    await t.rejects(call(world.widgets), { code: 'VIGIL_INVALID_OPTION', message, mayHaveApplied: false }, String(call))
    t.strictSame([world.lookups, world.sent], [0, []])
  }
  await t.rejects(setUp().widgets.get({}), { code: 'VIGIL_INVALID_OPTION' })
})

t.test('a write holds its object as it was at the call', async t => {
  const { widgets, sent } = setUp()
  const reused = structuredClone(widget)
  await Promise.all([1, 2].map(size => ((reused.spec.size = size), widgets.update(reused))))
  t.strictSame(sent.map(({ body }) => body.spec.size).sort(), [1, 2])
})

t.test('a refusal that only a change of the body can mend says so, and is not tried again', async t => {
  for (const [status, message, code, advice] of [
    [500, 'failed to create typed patch object: .spec.n', 'VIGIL_BAD_REQUEST', /\.spec\.n\. Correct that field\.$/],
    [403, 'admission webhook "a.b" denied the request', 'VIGIL_FORBIDDEN', /request\. Change the object to suit/],
    [403, "ValidatingAdmissionPolicy 'a' denied request", 'VIGIL_FORBIDDEN', /request\. Change the object to suit/],
  ]) {
    const world = setUp([refusal(status, { message })])
    const error = await outcome(world, world.widgets.apply(widget, { fieldManager: 'me' }))
    t.match(error, { code, message: advice, mayHaveApplied: false })
    t.equal(world.sent.length, 1)
  }
})

t.test('each kind of conflict has its own advice', async t => {
  for (const [fields, advice] of [
    [{ reason: 'Conflict' }, /\. Read the object again, then retry\.$/],
    [{ reason: 'AlreadyExists' }, /\. Use that object, or choose another name\.$/],
    [{ message: '.spec.n', details: { causes: [{ reason: 'FieldManagerConflict' }] } }, /\.spec\.n\. Leave.*force\.$/],
  ]) {
    await t.rejects(setUp([refusal(409, fields)]).widgets.apply(widget, { fieldManager: 'me' }), advice)
  }
})

t.test('a namespace is never guessed, and a review needs no name', async t => {
  const { widgets, sent } = setUp()
  await t.rejects(widgets.delete({ name: 'a' }), { message: /Widget needs a namespace/, mayHaveApplied: false })
  await t.rejects(widgets.create({ metadata: { name: 'a' } }), /needs a namespace/)
  t.strictSame(sent, [])
  const reviews = setUp([], 'tokenreviews')
  await reviews.widgets.create({ spec: {} })
  t.equal(reviews.sent[0].path, '/apis/example.com/v1/tokenreviews')
})

t.test('a write that may have been applied is not repeated, and says so', async t => {
  for (const [claim, answer, code] of [
    ['a lost connection', failure('VIGIL_CONNECTION_LOST'), 'VIGIL_CONNECTION_LOST'],
    ['a dead connection', failure('VIGIL_CONNECTION_DEAD'), 'VIGIL_CONNECTION_DEAD'],
    ["a browser's vague failure", failure('VIGIL_CONNECT', new TypeError('Failed to fetch')), 'VIGIL_CONNECT'],
    ["a custom transport's own error", () => Promise.reject(new Error('oops')), 'VIGIL_CONNECTION_LOST'],
    ['a 503 that asks for a retry', refusal(503, {}, { 'retry-after': '1' }), 'VIGIL_SERVER'],
    ['a 504', refusal(504), 'VIGIL_SERVER'],
    ['a success that is cut', () => reply(201, failure('VIGIL_CONNECTION_LOST')), 'VIGIL_CONNECTION_LOST'],
    ['a success that is no object', () => reply(201, null), 'VIGIL_BAD_RESPONSE'],
    ['no answer', never, 'VIGIL_TIMEOUT'],
    ['a body that never ends', () => reply(201, never), 'VIGIL_TIMEOUT'],
  ]) {
    const world = setUp([answer])
    const error = await outcome(world, world.widgets.create(widget))
    t.strictSame([error.code, error.mayHaveApplied, world.sent.length], [code, true, 1], claim)
    t.match(error.message, /may have been applied/)
  }
})

t.test('a write that was refused or never sent says so, and is repeated only if that may help', async t => {
  const uidChanged = { message: 'Widget "a" is invalid: metadata.uid: Invalid value: "x": field is immutable' }
  for (const [answer, code, attempts] of [
    [failure('VIGIL_CONNECT', { code: 'ECONNREFUSED' }), 'VIGIL_CONNECT', 5],
    [failure('VIGIL_CONNECT', { code: 'ETIMEDOUT', syscall: 'connect' }), 'VIGIL_CONNECT', 5],
    [failure('VIGIL_PROXY'), 'VIGIL_PROXY', 5],
    [failure('VIGIL_TLS'), 'VIGIL_TLS', 1],
    [failure('VIGIL_CREDENTIALS'), 'VIGIL_CREDENTIALS', 1],
    [refusal(429), 'VIGIL_THROTTLED', 5],
    [refusal(403), 'VIGIL_FORBIDDEN', 1],
    [refusal(409, { reason: 'Conflict' }), 'VIGIL_CONFLICT', 1],
    [refusal(409, { reason: 'AlreadyExists' }), 'VIGIL_ALREADY_EXISTS', 1],
    [refusal(422, uidChanged), 'VIGIL_CONFLICT', 1],
    [refusal(422), 'VIGIL_BAD_REQUEST', 1],
  ]) {
    const world = setUp(Array(9).fill(answer))
    const error = await outcome(world, world.widgets.create(widget))
    t.strictSame([error.code, error.mayHaveApplied, world.sent.length], [code, false, attempts], code)
  }
})

t.test('a read and a dry run change nothing, so they are repeated', async t => {
  for (const call of [it => it.get(key), it => it.create(widget, { dryRun: true })]) {
    const world = setUp([failure('VIGIL_CONNECTION_LOST'), refusal(503)])
    t.strictSame([await outcome(world, call(world.widgets)), world.sent.length], [stored, 3])
  }
})

t.test('a 429 is retried as told, for as long as the deadline allows', async t => {
  const { widgets, clock, sent } = setUp(Array(8).fill(throttled(3)))
  const created = widgets.create(widget)
  await clock.advance(2999)
  t.equal(sent.length, 1)
  await clock.advance(1)
  t.equal(sent.length, 2)
  await clock.advance(21_000)
  t.strictSame(await created, stored)
  await t.rejects(setUp([throttled(3)]).widgets.create(widget, { timeoutMs: 2000 }), {
    code: 'VIGIL_THROTTLED',
    retryAfterMs: 3000,
    mayHaveApplied: false,
  })
})

t.test('an abort or a close ends a call at once, and tells whether the write was under way', async t => {
  for (const [answer, mayHaveApplied] of [
    [never, true],
    [throttled(3), false],
  ]) {
    for (const code of ['VIGIL_ABORTED', 'VIGIL_CLOSED']) {
      const { widgets, clock, closing, sent } = setUp([answer])
      const caller = new AbortController()
      const created = widgets.create(widget, { signal: caller.signal })
      await clock.advance()
      ;(code === 'VIGIL_CLOSED' ? closing : caller).abort()
      await t.rejects(created, { code, mayHaveApplied })
      await t.rejects(widgets.create(widget, { signal: caller.signal }), { code, mayHaveApplied: false })
      t.strictSame([sent.length, clock.pendingTimers], [1, 0])
    }
  }
})

t.test('a 404 means no such object, unless the resource has moved', async t => {
  const missing = refusal(404, { details: { name: 'a' } })
  const world = setUp([missing, missing, refusal(404)])
  t.equal(await world.widgets.get(key), undefined)
  await t.rejects(world.widgets.delete(key), { code: 'VIGIL_NOT_FOUND', mayHaveApplied: false })
  t.equal(world.lookups, 2, '/api and /apis, once')
  world.version = 'v2'
  t.strictSame(await world.widgets.get(key), stored)
  t.equal(world.sent.at(-1).path, `${path.replace('v1', 'v2')}/a`)
})

t.test("a uid guards a patch to a custom resource's status through a version", async t => {
  const status = { subresource: 'status' }
  const at = (uid, resourceVersion) => ({ metadata: { uid, resourceVersion } })
  const listing =
    (...items) =>
    () =>
      reply(200, { items })
  const [conflict, forbidden] = [refusal(409), refusal(403)]
  const old = { ...key, uid: 'u', resourceVersion: '1' }
  const races = Array.from({ length: 8 }, (_, n) => String(n + 2))
  for (const [claim, answers, ending, steps, given = old, patch = {}] of [
    ['a current key needs no read', [], stored, ['1']],
    ['an old one needs a list', [conflict, listing(at('u', '2'))], stored, ['1', 'list', '2']],
    ['or else a get', [conflict, forbidden, () => reply(200, at('u', '2'))], stored, ['1', 'list', 'get', '2']],
    ['with no version it reads first', [listing(at('u', '2'))], stored, ['list', '2'], { ...key, uid: 'u' }],
    [
      'it outlasts other writers',
      races.flatMap(version => [conflict, listing(at('u', version))]),
      stored,
      ['1', ...races.flatMap(version => ['list', version])],
    ],
    ['a successor is left alone', [conflict, listing(at('other', '2'))], 'VIGIL_CONFLICT', ['1', 'list']],
    ['it has gone', [conflict, listing()], 'VIGIL_NOT_FOUND', ['1', 'list']],
    ['a conflict with no new version stands', [conflict, listing(at('u', '1'))], 'VIGIL_CONFLICT', ['1', 'list']],
    [
      "so does one with the patch's own",
      [conflict],
      'VIGIL_CONFLICT',
      ['5'],
      old,
      { metadata: { resourceVersion: '5' } },
    ],
  ]) {
    const world = setUp(answers)
    const ended = await outcome(world, world.widgets.patch(given, patch, status))
    const sent = world.sent.map(({ body, query }) => body?.metadata.resourceVersion ?? (query ? 'list' : 'get'))
    t.strictSame([ended.code ?? ended, sent], [ending, steps], claim)
  }
})

t.test('where a delete can have no body, it reads the uid first', async t => {
  const noBody = failure('VIGIL_UNSUPPORTED_RUNTIME')
  const listing = uid => () => reply(200, { items: [{ metadata: { uid } }] })
  for (const [answers, options, ending, methods] of [
    [[noBody, listing('u')], {}, undefined, ['DELETE', 'GET', 'DELETE']],
    [[noBody, listing('other')], {}, 'VIGIL_CONFLICT', ['DELETE', 'GET']],
    [[noBody], { preconditions: { uid: 'u' } }, 'VIGIL_UNSUPPORTED_RUNTIME', ['DELETE']],
  ]) {
    const world = setUp(answers)
    const { code } = await outcome(world, world.widgets.delete(stored.metadata, options))
    t.strictSame([code, world.sent.map(({ method }) => method), world.sent[2]?.body], [ending, methods, undefined])
  }
})

t.test('a write is sent again where the answer shows that no handler ran', async t => {
  const shuttingDown = refusal(503, { message: 'apiserver is shutting down' }, { 'retry-after': '1' })
  const world = setUp(Array(7).fill(shuttingDown))
  t.strictSame([await outcome(world, world.widgets.create(widget)), world.sent.length], [stored, 8])
  const hurried = setUp([shuttingDown]).widgets.create(widget, { timeoutMs: 500 })
  await t.rejects(hurried, { code: 'VIGIL_SERVER', mayHaveApplied: false })
})

t.test("a path's namespace is the only one that it reaches", async t => {
  const { widgets, sent } = setUp([], path)
  const elsewhere = { namespace: 'db', name: 'a' }
  const calls = [it => it.get(elsewhere), it => it.delete(elsewhere), it => it.patch(elsewhere, {})]
  for (const call of [...calls, it => it.create({ metadata: elsewhere }), it => it.update({ metadata: elsewhere })]) {
    await t.rejects(call(widgets), { code: 'VIGIL_INVALID_OPTION', message: /cannot reach "db"/ }, String(call))
  }
  t.strictSame(sent, [])
})

t.test('a delete resolves to one shape, whatever the server answers', async t => {
  const status = { kind: 'Status', metadata: {}, details: { name: 'a', uid: 'u' } }
  t.strictSame(await setUp([() => reply(200, status)]).widgets.delete(key), {
    gone: true,
    metadata: { ...key, uid: 'u' },
  })
  const deletionTimestamp = '2030-01-01T00:00:00Z'
  for (const [fields, gone] of [
    [{}, true],
    [{ deletionTimestamp, deletionGracePeriodSeconds: 0 }, true],
    [{ deletionTimestamp, deletionGracePeriodSeconds: 0, finalizers: ['example.com/hold'] }, false],
    [{ deletionTimestamp, deletionGracePeriodSeconds: 30 }, false],
    [{ deletionTimestamp }, false],
  ]) {
    const object = { ...stored, metadata: { ...stored.metadata, ...fields } }
    t.strictSame(await setUp([() => reply(200, object)]).widgets.delete(key), {
      gone,
      metadata: stored.metadata,
      object,
    })
  }
})
