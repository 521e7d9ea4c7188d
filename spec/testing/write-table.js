// Requests that the embedded server must answer as a real one does. Each row is a claim, a call, and its outcome.
// Rows run in order, and `last` is the latest object that the server returned.
export const namespace = 'parity'

const key = name => ({ namespace, name })
const object = (name, rest, metadata) => ({ metadata: { ...key(name), ...metadata }, ...rest })
const owner = (uid, controller) => ({ apiVersion: 'v1', kind: 'ConfigMap', name: uid, uid, controller })
const [ok, conflict, exists, invalid, missing] = [
  'ok',
  '409 CONFLICT',
  '409 ALREADY_EXISTS',
  '422 BAD_REQUEST',
  '404 NOT_FOUND',
]
const [malformed, unsupported, lacking] = ['400 BAD_REQUEST', '415 HTTP', '404 UNKNOWN_RESOURCE']
const [dryRun, status] = [{ dryRun: true }, { subresource: 'status' }]
const [ada, bob] = [{ fieldManager: 'ada' }, { fieldManager: 'bob' }]
const wrongUid = { preconditions: { uid: '00000000-0000-0000-0000-000000000000' } }
const oldVersion = first => ({ preconditions: { resourceVersion: first.metadata.resourceVersion } })
const [a, hold, also] = [key('a'), 'example.com/hold', 'example.com/also']

const everyday = [
  ['a dry run creates', it => it.create(object('a', { spec: { n: 1 } }), dryRun), ok],
  ['and stores nothing', it => it.get(a), 'none'],
  ['a create drops status', it => it.create(object('a', { spec: { n: 1 }, status: { up: true } })), ok],
  ['a taken name', it => it.create(object('a')), exists],
  ['a taken name in a dry run', it => it.create(object('a'), dryRun), exists],
  ['a create with a version', (it, { last }) => it.create({ metadata: { ...last.metadata, name: 'b' } }), '500 SERVER'],
  ['another version of the kind', it => it.create(object('b', { apiVersion: 'example.com/v9' })), malformed],
  ['a new spec counts a generation', (it, { last }) => it.update({ ...last, spec: { n: 2 }, status: { up: 1 } }), ok],
  ['so does any other field', it => it.patch(a, { extra: 1 }), ok],
  ['labels do not', it => it.patch(a, { metadata: { labels: { x: 'y' }, generation: 40 } }), ok],
  ['nor does status', (it, { last }) => it.update({ ...last, spec: { n: 9 }, status: { up: true } }, status), ok],
  ['no change keeps the version', (it, { last }) => it.update(last), ok],
  ['an empty list is no change', it => it.patch(a, { metadata: { finalizers: [], annotations: {} } }), ok],
  ['an update from an old version', (it, { first }) => it.update(first), conflict],
  ['a status from an old version', (it, { first }) => it.update(first, status), conflict],
  ['an update with no version', it => it.update(object('a')), invalid],
  ['an update with the wrong uid', (it, { last }) => it.update(last, wrongUid), conflict],
  ['an update of nothing', (it, { last }) => it.update(object('b', {}, oldVersion(last).preconditions)), missing],
  ['a dry update', (it, { last }) => it.update({ ...last, spec: { n: 3 } }, dryRun), ok],
  ['a dry patch', it => it.patch(a, { spec: null }, dryRun), ok],
  ['a patch from an old version', (it, { first }) => it.patch(a, { extra: 2 }, oldVersion(first)), conflict],
  ['a patch with the wrong uid', it => it.patch(a, { extra: 2 }, wrongUid), '422 CONFLICT'],
  [
    'a status patch with the wrong uid',
    it => it.patch(a, { status: { n: 1 } }, { ...status, ...wrongUid }),
    'CONFLICT',
  ],
  [
    'or with that uid in its body',
    it => it.patch(a, { metadata: wrongUid.preconditions, status: { n: 2 } }, status),
    'CONFLICT',
  ],
  ['a status patch by an old key', (it, { first }) => it.patch(first.metadata, { status: { n: 2 } }, status), ok],
  [
    'a status patch with the right uid',
    (it, { last }) => it.patch(a, { status: { n: 3 } }, { ...status, preconditions: { uid: last.metadata.uid } }),
    ok,
  ],
  ['a status update with the wrong uid', (it, { last }) => it.update(last, { ...status, ...wrongUid }), conflict],
  ['a JSON patch from an old version', (it, { first }) => it.patch(a, [], oldVersion(first)), conflict],
  ['a JSON patch with the wrong uid', it => it.patch(a, [], wrongUid), '422 CONFLICT'],
  ['a patch of nothing', it => it.patch(key('b'), {}), missing],
  ['a strategic patch', it => it.patch(a, { extra: 2 }, { type: 'strategic' }), unsupported],
  [
    'two controllers',
    it => it.patch(a, { metadata: { ownerReferences: [owner('x', true), owner('y', true)] } }),
    invalid,
  ],
  ['an owner with no uid', it => it.patch(a, { metadata: { ownerReferences: [{ ...owner('x'), uid: '' }] } }), invalid],
  ['an unknown subresource', it => it.patch(a, {}, { subresource: 'other' }), lacking],
  ['a delete from an old version', (it, { first }) => it.delete(a, oldVersion(first)), conflict],
  ['a delete with the wrong uid', it => it.delete(a, wrongUid), conflict],
  ['a dry delete', it => it.delete(a, dryRun), ok],
  ['a dry delete with a body', it => it.delete(a, { ...dryRun, preconditions: {} }), ok],
  ['none of those changed it', it => it.get(a), ok],
  ['a delete whose preconditions hold', (it, { last }) => it.delete(a, oldVersion(last)), ok],
  ['a second delete', it => it.delete(a), missing],
]

const step = (op, path, rest) => ({ op, path, ...rest })
const jsonPatches = [
  ['an object to patch', it => it.create(object('a', { spec: { list: [1, 2], 'x/y~z': 1 } })), ok],
  ['an empty patch', it => it.patch(a, []), ok],
  [
    'add',
    it => it.patch(a, [step('add', '/spec/list/0', { value: 0 }), step('add', '/spec/list/-', { value: 3 })]),
    ok,
  ],
  ['replace', it => it.patch(a, [step('replace', '/spec/list/1', { value: { deep: true } })]), ok],
  ['replace of an absent member', it => it.patch(a, [step('replace', '/spec/new', { value: 1 })]), ok],
  ['remove, with escapes', it => it.patch(a, [step('remove', '/spec/x~1y~0z'), step('remove', '/spec/list/0')]), ok],
  ['copy', it => it.patch(a, [step('copy', '/spec/twin', { from: '/spec/list' })]), ok],
  ['move', it => it.patch(a, [step('move', '/spec/list/2', { from: '/spec/list/0' })]), ok],
  ['__proto__ is data', it => it.patch(a, [step('add', '/spec/__proto__', { value: { x: 1 } })]), ok],
  ['a test that holds', it => it.patch(a, [step('test', '/spec/twin/0', { value: { deep: true } })]), ok],
  ['a test for absence', it => it.patch(a, [step('test', '/metadata/finalizers', { value: null })]), ok],
  ['a test that fails', it => it.patch(a, [step('remove', '/spec/new'), step('test', '/kind', { value: 1 })]), invalid],
  ['remove of an absent member', it => it.patch(a, [step('remove', '/spec/absent')]), invalid],
  ['add with no parent', it => it.patch(a, [step('add', '/metadata/finalizers/-', { value: hold })]), invalid],
  ['add past the end', it => it.patch(a, [step('add', '/spec/list/9', { value: 1 })]), invalid],
  ['an unknown operation', it => it.patch(a, [step('swap', '/spec')]), invalid],
  ['not an operation', it => it.patch(a, [1]), malformed],
  ['a failed patch changes nothing', it => it.get(a), ok],
  ['the end', it => it.delete(a), ok],
]

const setFinalizers = finalizers => it => it.patch(a, { metadata: { finalizers } })
const finalizers = [
  ['a held object', it => it.create(object('a', {}, { finalizers: [hold, also] })), ok],
  ['a dry delete shows the mark', it => it.delete(a, dryRun), ok],
  ['and leaves none', it => it.get(a), ok],
  ['a delete marks it', it => it.delete(a), ok],
  ['once', it => it.delete(a), ok],
  ['its name is still taken', it => it.create(object('a')), exists],
  ['the mark stays', it => it.patch(a, { metadata: { deletionTimestamp: null } }), ok],
  ['no finalizer can be added', setFinalizers([hold, also, 'example.com/late']), invalid],
  ['one can go', setFinalizers([hold]), ok],
  ['a dry run frees nothing', it => it.patch(a, { metadata: { finalizers: null } }, dryRun), ok],
  ['the last one frees it', setFinalizers([]), ok],
  ['it has gone', it => it.get(a), 'none'],
]

const applying = (spec, options, metadata) => it => it.apply(object('a', { spec }, metadata), options)
const applies = [
  ['a dry apply', applying({ n: 1 }, { ...ada, ...dryRun }), ok],
  ['an apply to the status of nothing', it => it.apply(object('a', { status: {} }), { ...ada, ...status }), missing],
  ['an apply with the uid of nothing', applying({ n: 1 }, { ...ada, ...wrongUid }), conflict],
  ['an apply creates', applying({ n: 1, m: 1, deep: { x: 1 }, list: [1, 2] }, ada), ok],
  ['the same again changes nothing', applying({ n: 1, m: 1, deep: { x: 1 }, list: [1, 2] }, ada), ok],
  ['what is left out goes', applying({ n: 2, m: 1, list: [3] }, ada), ok],
  ['another manager adds a field', applying({ own: 1 }, bob), ok],
  ["but cannot change the first one's", applying({ own: 1, n: 3 }, bob), conflict],
  ['nor its list', applying({ own: 1, list: [4] }, bob), conflict],
  ['it may share a field', applying({ own: 1, m: 1 }, bob), ok],
  ['which neither can change', applying({ n: 2, m: 2 }, ada), conflict],
  ['and which stays when one lets go', applying({ n: 2 }, ada), ok],
  ['force takes a field', applying({ own: 1, n: 3 }, { ...bob, force: true }), ok],
  ['from its former owner', applying({ n: 2 }, ada), conflict],
  ['a patch takes a field too', it => it.patch(a, { spec: { own: 2 } }), ok],
  ['so that applying it conflicts', applying({ own: 1, n: 3 }, bob), conflict],
  ['and leaving it out keeps it', applying({ n: 3 }, bob), ok],
  ['finalizers and owners', applying({ k: 1 }, ada, { finalizers: [hold], ownerReferences: [owner('x')] }), ok],
  ['merge by element', applying({ n: 3 }, bob, { finalizers: [also], ownerReferences: [owner('y')] }), ok],
  ['and go by element', applying({ k: 1 }, ada), ok],
  ['status is applied apart', it => it.apply(object('a', { status: { up: true } }), { ...ada, ...status }), ok],
  ['and only there', it => it.apply(object('a', { spec: { k: 1 }, status: { up: false } }), ada), ok],
  ['an apply from an old version', (it, { first }) => applying({}, { ...ada, ...oldVersion(first) })(it), conflict],
  ['an apply with the wrong uid', applying({ k: 2 }, { ...ada, ...wrongUid }), '422 CONFLICT'],
  ['a status apply with the wrong uid', applying({}, { ...ada, ...status, ...wrongUid }), 'CONFLICT'],
  ['a delete is held', it => it.delete(a), ok],
  ['until an apply drops the finalizer', applying({ n: 3 }, bob), ok],
  ['it has gone', it => it.get(a), 'none'],
]

const configMaps = [
  ['it has no generation', it => it.create(object('a', { data: { x: '1' } })), ok],
  ['it needs no version', it => it.update(object('a', { data: { x: '2' } })), ok],
  ['a strategic patch of a map', it => it.patch(a, { data: { x: null, y: '1' } }, { type: 'strategic' }), ok],
  ['an apply conflicts with a patch', it => it.apply(object('a', { data: { y: '2' } }), ada), conflict],
  ['it has no status', it => it.patch(a, {}, status), lacking],
  ['a delete answers with a Status', it => it.delete(a), ok],
]

const lease = (holderIdentity, renewTime = '2030-01-01T00:00:00.000000Z') => ({ spec: { holderIdentity, renewTime } })
const leases = [
  ['its times need microseconds', it => it.create(object('a', lease('ada', '2030-01-01T00:00:00.000Z'))), malformed],
  ['a create', it => it.create(object('a', lease('ada'))), ok],
  ['one candidate wins', (it, { first }) => it.update({ ...first, ...lease('bob') }), ok],
  ['and the other loses', (it, { first }) => it.update({ ...first, ...lease('eve') }), conflict],
  ['it needs a version', it => it.update(object('a', lease('eve'))), invalid],
  ['a delete', it => it.delete(a), ok],
  ['a renewal of a deleted one', (it, { last }) => it.update(last), conflict],
  [
    'nor one with only its version',
    (it, { last }) => it.update(object('a', lease('eve'), oldVersion(last).preconditions)),
    'NOT_FOUND',
  ],
  ['an update with no uid creates', it => it.update(object('a', lease('eve'))), ok],
]

const involvedObject = { apiVersion: 'example.com/v1', kind: 'Widget', ...a }
const events = [
  ['a create', it => it.create(object('a', { involvedObject, reason: 'Tried', type: 'Normal', count: 1 })), ok],
  ['a repeat', it => it.patch(a, { count: 2 }), ok],
  ['a delete', it => it.delete(a), ok],
]

const labels = { app: 'a' }
const podSpec = image => ({ containers: [{ name: 'main', image }] })
const deployment = (replicas, image) =>
  object('a', {
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec(image) } },
  })
const deployments = [
  ['an apply creates', it => it.apply(deployment(1, 'one'), ada), ok],
  ['the same again changes nothing', it => it.apply(deployment(1, 'one'), ada), ok],
  ['a new image counts a generation', it => it.apply(deployment(1, 'two'), ada), ok],
  ['so does an annotation', it => it.patch(a, { metadata: { annotations: { x: 'y' } } }), ok],
  ['status does not', it => it.patch(a, { status: { replicas: 1 } }, status), ok],
  [
    'a status patch with the wrong uid',
    it => it.patch(a, { metadata: wrongUid.preconditions, status: {} }, status),
    '422 CONFLICT',
  ],
  ['someone scales it', it => it.patch(a, { spec: { replicas: 5 } }), ok],
  ['an apply conflicts', it => it.apply(deployment(1, 'two'), ada), conflict],
  ['unless forced', it => it.apply(deployment(1, 'two'), { ...ada, force: true }), ok],
  ['a delete answers with a Status', it => it.delete(a), ok],
]

const shown = spec => [
  ['a create', it => it.create(object('a', { spec })), ok],
  ['a delete answers with the object', it => it.delete(a), ok],
]

/** Where a real server fills in defaults, only metadata is compared. */
export const tables = [
  { name: 'a custom resource', resource: 'widgets', rows: everyday },
  { name: 'JSON patch', resource: 'widgets', rows: jsonPatches },
  { name: 'finalizers', resource: 'widgets', rows: finalizers },
  { name: 'finalizers on a built-in kind', resource: 'configmaps', rows: finalizers },
  { name: 'apply', resource: 'widgets', rows: applies },
  { name: 'a ConfigMap', resource: 'configmaps', rows: configMaps },
  { name: 'a Lease', resource: 'leases', rows: leases },
  { name: 'an Event', resource: 'events', rows: events, hasDefaults: true },
  { name: 'a Deployment', resource: 'deployments', rows: deployments, hasDefaults: true },
  { name: 'a Service', resource: 'services', rows: shown({ ports: [{ port: 80 }] }), hasDefaults: true },
  { name: 'a Pod', resource: 'pods', rows: shown(podSpec('one')), hasDefaults: true },
]

/** Runs a table. Uids and versions are numbered as they first appear, so that two servers' answers can be compared. */
export async function runTable(client, { resource, rows, hasDefaults }) {
  const numbers = { uid: new Map(), resourceVersion: new Map() }
  function comparable(field, value) {
    if (field === 'managedFields') return undefined
    if (/^(creation|deletion)Timestamp$/.test(field)) return value ? 'a time' : undefined
    if (Object.hasOwn(numbers, field) && value) {
      return numbers[field].get(value) ?? numbers[field].set(value, numbers[field].size).get(value)
    }
    return hasDefaults && value?.kind && value.metadata ? { kind: value.kind, metadata: value.metadata } : value
  }
  const returned = {}
  const results = []
  for (const [, call] of rows) {
    try {
      const answer = await call(client.resource(resource), returned)
      if (answer?.kind && answer.metadata.resourceVersion) returned.first ??= answer
      if (answer?.kind) returned.last = answer
      results.push({ outcome: answer ? ok : 'none', answer: answer && JSON.parse(JSON.stringify(answer, comparable)) })
    } catch (error) {
      if (!error.code) throw error
      results.push({
        outcome: `${error.status?.code ?? ''} ${error.code.slice('VIGIL_'.length)}`.trim(),
        said: error.message,
      })
    }
  }
  return results
}
