// A write does what it says, or is refused.
import { subscribe } from 'node:diagnostics_channel'
import { inspect, isDeepStrictEqual } from 'node:util'
import fc from 'fast-check'
import t from 'tap'
import { addFinalizer, controller, controllerReference, removeFinalizer } from '../../lib/controller/index.js'
import { createClient } from '../../lib/index.js'
import { crdVersion } from '../../scripts/cluster/admin.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { until } from '../support/until.js'

const cluster = await startCluster()
const client = await createClient(cluster.clientOptions)
t.teardown(async () => {
  await client.close()
  await cluster.close()
})
const { admin } = cluster
const namespace = 'safe'
await admin.createNamespace(namespace)
await Promise.all(['Widget', 'Gadget'].map(kind => admin.createCrd({ group: 'example.com', kind })))
await admin.patchCrd('gadgets.example.com', { spec: { versions: [crdVersion('v1', { subresources: null })] } })

let made = 0
const fresh = () => ({ namespace, name: `o${made++}` })
const [widgets, secrets, configMaps, deployments] = ['widgets', 'secrets', 'configmaps', 'deployments'].map(name =>
  client.resource(name),
)
const failureOf = call =>
  call.then(
    () => undefined,
    error => error,
  )
const as = user => createClient({ ...cluster.clientOptions, impersonate: { user } })
const status = { subresource: 'status' }
const labels = { app: 'web' }
const containers = [
  { name: 'main', image: 'one', env: [{ name: 'A', value: 'a' }] },
  { name: 'sidecar', image: 'two' },
]
const deployment = metadata => ({
  metadata,
  spec: { replicas: 20, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
})

t.test('any value is stored exactly, or the write fails and stores nothing', async t => {
  const special = fc.constantFrom(...'\0\t\n\r "\\\x7f\x85\xa0\u2028\u2029\ufeff\ufffd\ufffe\uffff😀#:%', '\ud83d')
  const word = fc.constantFrom(
    '',
    '__proto__',
    'toJSON',
    '<<',
    '~',
    'a/b~1',
    'null',
    'yes',
    '0x10',
    '1e3',
    '2030-01-01',
  )
  const text = fc.oneof(word, fc.string({ unit: fc.oneof(special, fc.string({ unit: 'binary', maxLength: 1 })) }))
  const edge = fc.constantFrom(
    2 ** 53 - 1,
    2 ** 53,
    2 ** 63,
    2 ** 64,
    -(2 ** 64),
    1e21,
    2n ** 63n - 1n,
    -(2n ** 63n),
    2n ** 63n,
  )
  const number = fc.oneof(fc.integer(), fc.double(), fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }), edge)
  const valuesWith = (...leaves) =>
    fc.letrec(tie => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(text, number, fc.boolean(), ...leaves),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.array(fc.tuple(text, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
      ),
    })).value

  // Numbers are compared by their digits, which JSON.parse would round.
  const digits = value =>
    typeof value === 'bigint' || (Math.abs(value) < 2 ** 53 && Number.isInteger(value))
      ? `#${BigInt(value)}`
      : `#${value}`
  const canonical = value => {
    if (typeof value === 'number' || typeof value === 'bigint') return digits(value)
    if (typeof value !== 'object' || !value) return typeof value === 'string' ? `=${value}` : value
    const entries = Object.entries(value).map(([key, each]) => [`=${key}`, canonical(each)])
    return Array.isArray(value) ? entries.map(([, each]) => each) : Object.fromEntries(entries)
  }
  const storedAt = async path => {
    const response = await client.transport.request({ path })
    const tag = token => {
      if (token[0] === '"') return `"=${token.slice(1)}`
      return `"${digits(/^-?\d+$/.test(token) && BigInt.asIntN(64, BigInt(token)) === BigInt(token) ? BigInt(token) : Number(token))}"`
    }
    const object = JSON.parse((await response.text()).replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, tag))
    return response.status === 404 ? undefined : (object['=spec'] ?? object['=data'])?.['=value']
  }

  const anyValue = valuesWith(fc.constant(null))
  // In these, null means "remove".
  const noNull = valuesWith()
  const onWidget = write => [widgets, '/apis/example.com/v1/namespaces/safe/widgets', { spec: {} }, write]
  const onConfigMap = write => [configMaps, '/api/v1/namespaces/safe/configmaps', {}, write]
  const manager = { fieldManager: 'me' }
  for (const [name, values, [objects, path, start, write]] of [
    ['create', anyValue, onWidget(({ metadata }, value) => widgets.create({ metadata, spec: { value } }))],
    ['update', anyValue, onWidget((object, value) => widgets.update({ ...object, spec: { value } }))],
    [
      'apply',
      noNull,
      onWidget(({ metadata: { name } }, value) =>
        widgets.apply({ metadata: { namespace, name }, spec: { value } }, manager),
      ),
    ],
    ['merge patch', noNull, onWidget(({ metadata }, value) => widgets.patch(metadata, { spec: { value } }))],
    [
      'JSON patch',
      anyValue,
      onWidget(({ metadata }, value) => widgets.patch(metadata, [{ op: 'add', path: '/spec/value', value }])),
    ],
    [
      'strategic patch',
      text,
      onConfigMap(({ metadata }, value) => configMaps.patch(metadata, { data: { value } }, { type: 'strategic' })),
    ],
    [
      'apply of a built-in kind',
      text,
      onConfigMap(({ metadata: { name } }, value) =>
        configMaps.apply({ metadata: { namespace, name }, data: { value } }, manager),
      ),
    ],
  ]) {
    const outcomes = { stored: 0, refused: 0 }
    const holds = async value => {
      const metadata = fresh()
      const object = name === 'create' ? { metadata } : await objects.create({ metadata, ...start })
      const failure = await failureOf(write(object, value))
      const stored = await storedAt(`${path}/${metadata.name}`)
      outcomes[failure ? 'refused' : 'stored']++
      if (!isDeepStrictEqual(stored, failure ? undefined : canonical(value))) throw new Error(inspect(stored))
    }
    const settings = {
      seed: Number(process.env.KUBEVIGIL_SEED ?? 18),
      numRuns: Number(process.env.KUBEVIGIL_RUNS ?? 100),
    }
    const { counterexample, errorInstance } = await fc.check(fc.asyncProperty(values, holds), settings)
    t.equal(counterexample && inspect(counterexample, { depth: 9 }), null, name, { stored: errorInstance?.message })
    t.ok(outcomes.stored > outcomes.refused && outcomes.refused > 0, `${name}: ${inspect(outcomes)}`)
  }

  const { metadata } = await widgets.create({
    metadata: fresh(),
    spec: { value: 1234567890123456789n, at: new Date(0), no: undefined, old: 1 },
  })
  await t.rejects(widgets.update(await widgets.get(metadata)), { message: /\.spec\.value is an integer too large/ })
  const { spec } = await widgets.patch(metadata, { spec: { old: null } })
  t.strictSame(Object.keys(spec), ['at', 'value'], 'null removes, and undefined is left out')
  t.equal(await storedAt(`/apis/example.com/v1/namespaces/safe/widgets/${metadata.name}`), '#1234567890123456789')
  const web = await deployments.create(deployment(fresh()))
  const directive = { spec: { template: { spec: { containers: [{ name: 'sidecar', $patch: 'delete' }] } } } }
  const patched = await deployments.patch(web.metadata, directive, { type: 'strategic' })
  t.strictSame(
    patched.spec.template.spec.containers.map(({ name }) => name),
    ['main'],
  )
})

t.test('no way of reading, joined to a way of writing, loses what the caller did not name', async t => {
  const theirs = 'example.com/theirs'
  const ours = 'example.com/ours'
  const scope = ({ name }) => ({ namespace, name })
  const firstOf = async iterable => {
    for await (const item of iterable) if (item.type !== 'SYNCED') return item.object ?? item
  }
  const cached = options => async key => {
    const informer = client.informer('secrets', { ...scope(key), ...options })
    await informer.synced
    const found = informer.get(key.name)
    await informer.close()
    return found
  }
  const reconciled = options => key =>
    new Promise(resolve => {
      const fieldSelector = `metadata.name=${key.name}`
      const running = controller(client, 'secrets', {
        namespace,
        fieldSelector,
        ...options,
        reconcile: object => void (resolve(object), running.close()),
      })
    })
  const hide = ({ apiVersion, kind, metadata: { finalizers, ...metadata } }) => ({
    apiVersion,
    kind,
    metadata,
    data: { password: '' },
  })
  const fields = ['type']
  const readers = {
    get: [true, key => secrets.get(key)],
    informer: [true, cached()],
    packed: [true, cached({ packed: true })],
    omitManagedFields: [true, cached({ omitManagedFields: true })],
    controller: [true, reconciled()],
    fields: [false, cached({ fields })],
    'packed fields': [false, cached({ fields, packed: true })],
    'fields of a watch': [false, key => firstOf(client.watch('secrets', { ...scope(key), fields }))],
    'fields of a list': [false, key => firstOf(client.list('secrets', { ...scope(key), fields }))],
    transform: [false, cached({ transform: hide })],
    'a frozen transform': [false, cached({ transform: object => Object.freeze(hide(object)) })],
    metadataOnly: [false, cached({ metadataOnly: true })],
    'packed metadataOnly': [false, cached({ metadataOnly: true, packed: true })],
    "a controller's metadataOnly": [false, reconciled({ metadataOnly: true })],
    table: [false, cached({ table: true })],
  }
  const forms = {
    'as it is': found => found,
    spread: found => ({
      ...found,
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { ...found.metadata, managedFields: undefined },
    }),
  }
  const [manager, both] = [{ fieldManager: 'me', force: true }, [theirs, ours]]
  // Each says whether a part of an object is enough for it, and which finalizers it leaves.
  const writers = {
    update: [false, both, found => secrets.update(found)],
    apply: [false, both, found => secrets.apply(found, manager)],
    'as a patch': [false, both, found => secrets.patch(found.metadata, found, { type: 'merge' })],
    'as a key': [true, both, found => secrets.patch(found.metadata, { metadata: { annotations: { a: 'b' } } })],
    'a dry delete': [true, both, found => secrets.delete(found.metadata, { dryRun: true })],
    addFinalizer: [true, [...both, 'example.com/new'], found => addFinalizer(secrets, found, 'example.com/new')],
    removeFinalizer: [true, [theirs], found => removeFinalizer(secrets, found, ours)],
  }
  const data = { password: btoa('hunter2') }
  const create = (metadata = fresh()) =>
    secrets.apply({ metadata: { ...metadata, labels, finalizers: both }, data }, manager)
  for (const [reading, [isWhole, read]] of Object.entries(readers)) {
    for (const [form, shape] of Object.entries(forms)) {
      for (const [writing, [takesPart, finalizers, write]] of Object.entries(writers)) {
        const { metadata } = await create()
        const failure = await failureOf(write(shape(await read(metadata))))
        const after = await secrets.get(metadata)
        // The server itself refuses an apply that holds managedFields.
        const hasManagers = writing === 'apply' && form === 'as it is' && reading !== 'omitManagedFields'
        const code = isWhole
          ? hasManagers
            ? 'VIGIL_BAD_REQUEST'
            : undefined
          : takesPart
            ? undefined
            : 'VIGIL_INVALID_OPTION'
        t.strictSame(
          [failure?.code, after.data, after.metadata.labels, after.metadata.finalizers],
          [code, data, labels, finalizers],
          `${reading}, ${form}: ${writing}`,
        )
      }
    }
    const { metadata } = await create()
    const found = await read(metadata)
    if (found.kind === 'Secret') t.equal(controllerReference(found).uid, metadata.uid)
  }

  const trimmed = client.informer('secrets', { namespace, fields })
  const { metadata } = await create()
  await trimmed.seen({ metadata })
  await t.rejects(secrets.update(trimmed.get(metadata.name)), { message: /option "fields".*Use patch\(/ })
  t.strictSame((await secrets.update({ ...(await secrets.get(metadata)), stringData: { more: '1' } })).data, {
    ...data,
    more: 'MQ==',
  })
  t.equal(
    (await secrets.apply({ metadata: scope(metadata), stringData: { own: '1' } }, { fieldManager: 'other' })).data.own,
    'MQ==',
  )
  await trimmed.close()
})

t.test('a write reaches the object that was meant, and never its successor', async t => {
  const pods = client.resource('pods')
  const eviction = ({ metadata }) => ({ apiVersion: 'policy/v1', kind: 'Eviction', metadata })
  const [widget, pod] = [metadata => ({ metadata, spec: {} }), metadata => ({ metadata, spec: { containers } })]
  const relabel = { metadata: { labels: { hit: 'yes' } } }
  for (const [objects, make, write] of [
    [widgets, widget, old => widgets.patch(old.metadata, relabel)],
    [widgets, widget, old => widgets.patch(old.metadata, [{ op: 'add', path: '/spec/a', value: 1 }])],
    [widgets, widget, old => widgets.patch(old.metadata, { status: { hit: true } }, status)],
    [
      widgets,
      widget,
      old =>
        widgets.apply(
          {
            metadata: { ...old.metadata, resourceVersion: undefined, managedFields: undefined },
            status: { hit: true },
          },
          { ...status, fieldManager: 'me' },
        ),
    ],
    [widgets, widget, old => widgets.delete(old.metadata)],
    [deployments, deployment, old => deployments.patch(old.metadata, { status: { replicas: 1 } }, status)],
    [
      deployments,
      deployment,
      old => deployments.patch(old.metadata, { spec: { replicas: 1 } }, { subresource: 'scale' }),
    ],
    [pods, pod, old => pods.create(eviction(old), { subresource: 'eviction' })],
  ]) {
    const key = fresh()
    const old = await objects.create(make(key))
    await objects.delete(key)
    const successor = await objects.create(make(key))
    await t.rejects(write(old), { code: 'VIGIL_CONFLICT', mayHaveApplied: false }, String(write))
    t.strictSame(await objects.get(key), successor)
    await objects.patch(key, { metadata: { annotations: { later: 'yes' } } })
    await t.resolves(write(successor), 'an old version of the same object will do')
  }

  const leases = client.resource('leases')
  for (const write of [
    (metadata, preconditions) => leases.update({ metadata }, { preconditions }),
    (metadata, version) => leases.update({ metadata: { ...metadata, ...version } }),
    (metadata, preconditions) => leases.apply({ metadata }, { fieldManager: 'me', preconditions }),
  ]) {
    const key = fresh()
    const { resourceVersion } = (await leases.create({ metadata: key })).metadata
    await write(key, { resourceVersion })
    await leases.delete(key)
    await t.rejects(write(key, { resourceVersion }), { code: 'VIGIL_NOT_FOUND' }, String(write))
    t.equal(await leases.get(key), undefined)
  }
})

t.test('many writers of one status all succeed, with the right to list or the right to get', async t => {
  const { metadata } = await widgets.create({ metadata: fresh(), spec: {} })
  const writers = await Promise.all(
    ['list', 'get'].map(async verb => {
      const grant = { user: verb, namespace, apiGroups: ['example.com'] }
      await admin.grant({ ...grant, resources: ['widgets'], verbs: [verb] })
      await admin.grant({ ...grant, resources: ['widgets/status'], verbs: ['patch'] })
      await until(() =>
        admin.allows({
          user: verb,
          namespace,
          group: 'example.com',
          resource: 'widgets',
          subresource: 'status',
          verb: 'patch',
        }),
      )
      return as(verb)
    }),
  )
  t.teardown(() => Promise.all(writers.map(each => each.close())))
  const write = (_, n) => writers[n % 2].resource('widgets').patch(metadata, { status: { [n]: true } }, status)
  await Promise.all(Array.from({ length: 20 }, write))
  t.equal(Object.keys((await widgets.get(metadata)).status).length, 20)
})

t.test('the defaults are the safe ones', async t => {
  const policies = client.resource('networkpolicies')
  const typo = { metadata: fresh(), spec: { podSelector: {}, ingress: [{ form: [{ podSelector: {} }] }] } }
  const unknown = { code: 'VIGIL_BAD_REQUEST', message: /unknown field "spec\.ingress\[0\]\.form".*fieldValidation/ }
  await t.rejects(policies.create(typo), unknown)
  t.equal(await policies.get(typo.metadata), undefined)
  await policies.create(typo, { fieldValidation: 'Ignore' })
  await t.rejects(policies.patch(typo.metadata, { spec: typo.spec }, { type: 'merge' }), unknown)
  const untypable = { code: 'VIGIL_BAD_REQUEST', mayHaveApplied: false, message: /schema.*Correct that field\.$/ }
  await t.rejects(policies.apply(typo, { fieldManager: 'me' }), untypable)
  await t.rejects(secrets.apply({ metadata: fresh(), stringData: { port: 80 } }, { fieldManager: 'me' }), {
    ...untypable,
    message: /expected string.*Correct that field\.$/,
  })

  const web = await deployments.create(deployment(fresh()))
  const image = { spec: { template: { spec: { containers: [{ name: 'main', image: 'new' }] } } } }
  for (const [write, message] of [
    [() => deployments.patch(web.metadata, image), /\.containers, so it needs option "type".*strategic.*merge/],
    [() => deployments.patch(web.metadata, { spec: { replicas: NaN } }), /\.spec\.replicas is NaN/],
    [() => deployments.patch(web.metadata, { status: { replicas: 1 } }), /Add option subresource: 'status'/],
    [() => deployments.patch(web.metadata, { spec: { replicas: 1 } }, status), /ignores "spec"/],
  ]) {
    await t.rejects(write(), { code: 'VIGIL_INVALID_OPTION', message })
  }
  t.strictSame(await deployments.get(web.metadata), web)

  const jobs = client.resource('jobs')
  const job = await jobs.create({
    metadata: fresh(),
    spec: { template: { spec: { containers, restartPolicy: 'Never' } } },
  })
  // With no garbage collector, the finalizer that orphans its pods would hold it for ever.
  t.equal((await jobs.delete(job.metadata)).gone, true)
  const { object } = await deployments.delete(web.metadata, { propagationPolicy: 'Orphan' })
  t.strictSame((await deployments.delete(object.metadata)).object.metadata.finalizers, ['orphan'], 'a choice stands')
})

t.test('a subresource that cannot be used is named as the cause', async t => {
  const [gadgets, pods] = [client.resource('gadgets'), client.resource('pods')]
  const { metadata } = await gadgets.create({ metadata: fresh() })
  const lacks = message => ({ code: 'VIGIL_UNKNOWN_RESOURCE', message })
  await t.rejects(
    gadgets.patch(metadata, { status: {} }, status),
    lacks(/no subresource "status".*CustomResourceDefinition/),
  )
  await t.rejects(gadgets.get(metadata, status), lacks(/no subresource "status"/))
  t.strictSame((await gadgets.patch(metadata, { status: { up: true } })).status, { up: true })
  await t.rejects(configMaps.get(fresh(), { subresource: 'scale' }), lacks(/configmaps has no subresource "scale"/))
  await t.rejects(pods.get(fresh(), { subresource: 'log' }), { message: /is a stream.*kubevigil\/logs/ })
  t.strictSame([await widgets.get(fresh(), status), await pods.get(fresh(), status)], [undefined, undefined])
})

t.test('no value of a Secret is in any error, warning or diagnostic', async t => {
  const [kept, sent] = ['PlantedInTheStore', 'PlantedInTheWrite']
  const heard = []
  for (const channel of ['warning', 'session', 'transition'])
    subscribe(`kubevigil:${channel}`, each => heard.push(each))
  t.capture(process, 'emitWarning', warning => void heard.push(warning))

  // A policy that quotes what it refuses, as a webhook may.
  const admission = '/apis/admissionregistration.k8s.io/v1'
  const actions = (await admin.exists(`${admission}/validatingadmissionpolicies`)) ? ['Deny', 'Warn'] : []
  for (const action of actions) {
    const name = action.toLowerCase()
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['secrets'] }]
    const validations = [
      { expression: `!('${name}' in object.data)`, messageExpression: "'bad: ' + string(object.data.password)" },
    ]
    await admin.create(`${admission}/validatingadmissionpolicies`, {
      metadata: { name },
      spec: { matchConstraints: { resourceRules }, validations },
    })
    await admin.create(`${admission}/validatingadmissionpolicybindings`, {
      metadata: { name },
      spec: { policyName: name, validationActions: [action] },
    })
  }
  const key = fresh()
  const old = await secrets.create({ metadata: key, stringData: { password: kept } })
  const frozen = await secrets.create({ metadata: fresh(), immutable: true, stringData: { password: kept } })
  const { metadata } = await secrets.patch(key, { metadata: { labels } })
  const dry = { dryRun: true }
  if (actions[0]) await until(() => failureOf(secrets.patch(key, { data: { deny: '' } }, dry)), 'the policy holds')
  const nobody = await as('nobody')
  t.teardown(() => nobody.close())

  const mistakes = [
    { metadata: { annotations: { n: 1 } } },
    { metadata: { labels: { 'no good': 'x' } } },
    { data: { password: `${sent}!` } },
    { data: { password: [sent] } },
    { data: sent },
    { stringData: { 'no good': sent } },
    { stringData: { password: { deep: sent } } },
    { stringdata: { password: sent } },
    { type: 'kubernetes.io/dockerconfigjson', stringData: { '.dockerconfigjson': sent } },
    { stringData: { password: sent, big: 'x'.repeat(1_100_000) } },
    { stringData: { password: `${sent}\ud83d` } },
    { immutable: sent },
  ].map(mistake => ({ stringData: { other: sent }, ...mistake }))
  const whole = (mistake, at) => ({ ...mistake, metadata: { ...at, ...mistake.metadata } })
  const path = `/api/v1/namespaces/${namespace}/secrets/${key.name}`
  const raw = async body =>
    (await client.transport.request({ method: 'PATCH', path, query: { fieldValidation: 'Strict' }, body })).json()
  const writes = [
    ...mistakes.flatMap(mistake => [
      () => secrets.create(whole(mistake, fresh())),
      () => secrets.update(whole(mistake, key)),
      () => secrets.apply(whole(mistake, key), { fieldManager: 'me', force: true }),
      () => secrets.patch(key, mistake),
      () => secrets.patch(key, mistake, { type: 'strategic' }),
      () =>
        secrets.patch(
          key,
          Object.entries(whole(mistake, key)).map(([field, value]) => ({ op: 'add', path: `/${field}`, value })),
        ),
      () => raw(mistake),
    ]),
    () => secrets.create({ metadata: key, stringData: { password: sent } }),
    () => secrets.create({ metadata: { ...key, namespace: 'none' }, stringData: { password: sent } }),
    () => secrets.update({ ...old, stringData: { password: sent } }),
    () => secrets.apply({ metadata: key, data: { password: btoa(sent) } }, { fieldManager: 'other' }),
    () => secrets.patch(key, [{ op: 'test', path: '/data/password', value: btoa(sent) }]),
    () => secrets.patch({ ...metadata, uid: frozen.metadata.uid }, { stringData: { password: sent } }),
    () => secrets.patch(frozen.metadata, { stringData: { password: sent } }),
    () => secrets.delete({ ...key, uid: frozen.metadata.uid }),
    () => nobody.resource('secrets').patch(key, { stringData: { password: sent } }),
    ...actions.slice(0, 1).map(() => () => secrets.patch(key, { data: { deny: '' } })),
  ]
  const failures = []
  for (const write of writes) failures.push(await failureOf(write()))
  t.strictSame(
    writes.flatMap((write, index) => (failures[index] ? [] : `${index}: ${write}`)),
    [],
    'every write fails',
  )
  if (actions[0])
    await until(async () => (await secrets.patch(key, { data: { warn: '' } }, dry), heard.some(({ text }) => text)))
  const failing = controller(client, 'secrets', {
    namespace,
    fieldSelector: `metadata.name=${key.name}`,
    reconcile: (secret, context) => context.resource('secrets').patch(secret.metadata, mistakes[0]),
  })
  await until(() => heard.some(({ code }) => code === 'VIGIL_CALLBACK'))
  heard.push(failing.status)
  await failing.close()

  const everything = inspect([failures, heard], {
    depth: null,
    showHidden: true,
    maxArrayLength: null,
    maxStringLength: null,
  })
  for (const value of [kept, sent]) {
    // Base64 has three forms, by where the value starts.
    const encoded = [0, 1, 2].map(skipped => btoa(value.slice(skipped, skipped + 12)))
    t.strictSame(
      [value, ...encoded].filter(form => everything.includes(form)),
      [],
    )
  }
  const said = failures.map(({ message }) => message).join('\n')
  const causes = [
    /cannot unmarshal number.*annotations/,
    /unknown field "stringdata"/,
    /illegal base64/,
    /User "nobody" cannot patch/,
    /already exists/,
    /uid is gone/,
    /set force/,
  ]
  for (const cause of causes) t.match(said, cause, 'the cause is still told')
})
