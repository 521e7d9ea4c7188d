import { execFile } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { parseAllDocuments } from 'yaml'
import { createClient } from '../../lib/index.js'
import { crdVersion } from '../../scripts/cluster/admin.js'
import { startCluster } from '../../scripts/cluster/cluster.js'
import { run } from '../cli/run.js'
import { until } from '../support/until.js'

t.setTimeout(240_000)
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

const pods = '/api/v1/namespaces/shop/pods'
const gadgets = '/apis/example.com/v1/namespaces/shop/gadgets'
const client = await createClient({ kubeconfig: env.KUBECONFIG })
t.teardown(() => client.close())
const containers = [
  {
    name: 'app',
    image: 'example.com/web:1.2',
    args: ['--port', '80', 'yes', 'a: b', '*', '1e3', '12e3_4', '10.0.0.1', '0:30'],
  },
  { name: 'log', image: 'example.com/log:3', ports: [{ containerPort: 81 }] },
]
const createPod = name => admin.create(pods, { metadata: { name, labels: { 'a.b/c': 'web' } }, spec: { containers } })
const setReady = (name, status) =>
  admin.patch(`${pods}/${name}/status`, { status: { conditions: [{ type: 'Ready', status, reason: 'Probed' }] } })
/** As text, since neither a large integer nor a deep object survives `JSON.stringify`. */
const createGadget = async (name, fields) => {
  const body = `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":{"name":"${name}"},${fields}}`
  const headers = { 'content-type': 'application/json' }
  await (await client.transport.request({ method: 'POST', path: gadgets, headers, body })).json()
}

function kubectl(...args) {
  return new Promise(resolve => {
    const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr })
    execFile(cluster.kubectl, args, { env: { ...env, HOME: cluster.folder } }, done)
  })
}

/** What the command prints for the objects that exist. */
async function listed(t, ...args) {
  const command = run(t, ['get', ...args, '-v'], { env })
  await until(() => / objects?\n|^kubevigil: /m.test(command.stderr))
  await command.stop()
  return command.stdout
}

/** Cut where the titles start. Ages move on between two commands, so only their being there is compared. */
function cellsOf(text) {
  let titles
  return text
    .trimEnd()
    .split('\n')
    .flatMap((line, index) => {
      if (index > 0 && !line.startsWith('TIME ')) {
        const cells = titles.map((title, at) => [title[0], line.slice(title.index, titles[at + 1]?.index).trim()])
        const own = cells.filter(([title]) => title !== 'TIME' && title !== 'EVENT')
        return own.map(([title, cell]) => `${title}: ${cell.replace(/^\d+s$|^\d+m(\d+s)?$/, 'an age')}`).join(' | ')
      }
      titles = [...line.matchAll(/\S+( \S+)*/g)]
      return []
    })
}

async function createObjectsToShow() {
  const additionalPrinterColumns = [
    { name: 'Size', type: 'integer', jsonPath: '.spec.size' },
    { name: 'Absent', type: 'string', jsonPath: '.spec.absent' },
    { name: 'Is On', type: 'boolean', jsonPath: '.spec.on', priority: 1 },
  ]
  await admin.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'gadgets.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Gadget', plural: 'gadgets' },
      versions: [crdVersion('v1', { additionalPrinterColumns, subresources: {} })],
    },
  })
  await admin.waitForResource({ group: 'example.com', version: 'v1', plural: 'gadgets' })
  const status = { observedGeneration: 0, conditions: [{ type: 'Ready', status: 'True' }] }
  await createGadget(
    'g',
    `"spec":{"size":9007199254740993,"on":true,"text":"a\\nb\\n"},"status":${JSON.stringify(status)}`,
  )
  for (const name of ['web-1', 'web-2']) await createPod(name)
  await setReady('web-2', 'True')
  const crashing = { name: 'app', restartCount: 4, state: { waiting: { reason: 'CrashLoopBackOff' } } }
  await admin.patch(`${pods}/web-1/status`, { status: { phase: 'Running', containerStatuses: [crashing] } })
  await setReady('web-1', 'False')
  await admin.create('/api/v1/namespaces/shop/events', {
    metadata: { generateName: 'web-1.' },
    involvedObject: { kind: 'Pod', namespace: 'shop', name: 'web-1' },
    ...{ type: 'Warning', reason: 'BackOff', message: 'Back-off restarting failed container' },
  })
}

t.test("the columns are kubectl's", async t => {
  await createObjectsToShow()
  for (const line of ['pods', 'events', 'gadgets', 'svc -A', 'clusterroles view', 'ns']) {
    for (const wide of line.includes(' ') ? [false] : [false, true]) {
      const args = line.split(' ')
      const [ours, theirs] = await Promise.all([
        listed(t, ...args, '-o', wide ? 'wide' : 'columns'),
        kubectl('get', ...args, ...(wide ? ['-o', 'wide'] : [])),
      ])
      t.not(cellsOf(ours).length, 0)
      t.strictSame(cellsOf(ours), cellsOf(theirs.stdout), `${line}${wide ? ', wide' : ''}`)
    }
  }
})

t.test("the formats are kubectl's", async t => {
  const both = (...args) => Promise.all([listed(t, ...args), kubectl('get', ...args).then(({ stdout }) => stdout)])
  // kubectl walks a map in random order, so a path may find values under only one of its keys.
  const paths = String.raw`.metadata.name $.kind .metadata.labels.a\.b/c .metadata['name'] .metadata.labels .absent
    .spec.containers[*].name .spec.containers[-1].image .spec.containers[0].args[1:6:2] .spec.containers[1,0].name
    .spec..image .spec.containers[0].args .spec.containers[?(@.name=="log")].ports .spec.containers[?(@.ports)].name
    .spec.containers[?(@.name!='log')].name .status.containerStatuses[?(@.restartCount>=4)].name .metadata.labels.*
    .spec.containers[].name ['metadata.name','status.phase'] .spec.containers[*]['name','image'] .metadata.labels['a\.b/c']`
  const each = paths.split(/\s+/).map(path => String.raw`{${path}}{"\n"}`)
  const template = String.raw`${each.join('')}{range .spec.containers[*]}<{.name}{'\t'}{@.image}>{end}{"\n"}`
  t.equal(...(await both('pod/web-1', `-ojsonpath=${template}`)))
  t.equal(...(await both('gadget/g', '-ojsonpath={.spec.text}')), 'a pipe gets the newlines of a value')
  const columns = 'NAME:.metadata.name,IMAGES:spec.containers[*].image,NODE:{.spec.nodeName},N:.spec.priority'
  t.strictSame(...(await both('pods', `-ocustom-columns=${columns}`)).map(cellsOf))
  for (const name of ['pod/web-1', 'gadget/g']) {
    const args = [name, '-oyaml', '--show-managed-fields']
    // Before 1.21 kubectl always shows them, and has no such flag.
    const asked = kubectl('get', ...(cluster.minorVersion >= 21 ? args : args.slice(0, -1)))
    const [ours, { stdout: theirs }] = await Promise.all([listed(t, ...args), asked])
    const read = text => parseAllDocuments(text, { intAsBigInt: true, version: '1.2' }).map(each => each.toJS())
    t.strictSame(read(ours), read(theirs))
    t.equal(...[ours, theirs].map(text => text.replace(/^--- # ADDED\n|^ *f:.*\n|^ *['"]?\.['"]?: {}\n/gm, '')))
  }
})

t.test('a large integer and a deep object come out as they went in', async t => {
  const spec = `"spec":{"deep":${'['.repeat(9000)}-9007199254740993${']'.repeat(9000)}}`
  const command = run(t, ['gadget/deep'], { env })
  await command.says('SYNCED')
  await createGadget('deep', spec)
  await command.says(spec)
  t.ok((await listed(t, 'gadget/deep')).includes(spec))
  await admin.delete(`${gadgets}/deep`)
})

t.test("--for has kubectl wait's meanings and exit codes", async t => {
  const lasting = [
    'pod/web-2 --for=condition=ready',
    'pod/web-1 --for=condition=Ready=false',
    'pod/web-1 --for=condition=Ready --timeout=1s',
    'pods --all --for=condition=Ready --timeout=0',
    'pod/absent --for=condition=Ready',
    'pods -l absent --for=condition=Ready',
    'pod/web-1 --for=delete --timeout=0',
    'pod/web-1 --for=nonsense',
  ]
  // Older releases of kubectl lack these, or give them another meaning.
  const recent = [
    'gadget/g --for=condition=Ready --timeout=0',
    'gadget/g --for=jsonpath={.spec.size}=9007199254740993',
    'gadget/g --for=jsonpath={.spec.size}=9007199254740992 --timeout=0',
    'pod/web-1 --for=jsonpath={.status.conditions[?(@.type=="Ready")].status}=False -o name',
    'pods -l a.b/c --for=jsonpath=.status.phase',
    'pod/web-1 --for=jsonpath={.spec.containers[*].name}=app',
    'pod/web-1 --for=jsonpath={.spec}=app',
    'pod/absent --for=delete',
    'pods -l absent --for=delete',
    'pod/web-1 --for=create',
    'pod/absent --for=create --timeout=1s',
  ]
  for (const line of [...lasting, ...(cluster.minorVersion >= 31 ? recent : [])]) {
    const args = ['wait', ...line.split(' ')]
    const ours = run(t, args, { env })
    const { code, stdout } = await kubectl(...args)
    t.strictSame({ code: await ours.exit, stdout: ours.stdout }, { code, stdout }, line)
  }
})

t.test('--as and --as-group decide the rights', async t => {
  const wait = (...flags) => run(t, ['pod/web-1', '--for=create', '--as', 'guest', ...flags], { env })
  const refused = wait()
  t.strictSame([await refused.exit, await wait('--as-group=system:masters', '--as-group=other').exit], [1, 0])
  t.match(refused.stderr, /User "guest" cannot list/)
})

t.test('table rows come as a streaming list too, and change with the object', async t => {
  const watch = client.watch('pods', { namespace: 'shop', name: 'web-2', table: true, streamingList: true })
  const story = []
  for await (const { type, object } of watch) {
    story.push([type, object?.cells[object.columns.findIndex(({ name }) => name === 'Status')]])
    if (type === 'SYNCED') await admin.patch(`${pods}/web-2/status`, { status: { phase: 'Running' } })
    if (type === 'MODIFIED') break
  }
  t.strictSame(story, [
    ['ADDED', 'Pending'],
    ['SYNCED', undefined],
    ['MODIFIED', 'Running'],
  ])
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
  const waiting = run(t, ['pod/web-1', '--for=condition=Ready', '--timeout=2m', '-v'], { env })
  await waiting.says('watching in shop', 'stderr')
  await cluster.expireHistory()
  await setReady('web-1', 'True')
  t.strictSame([await waiting.exit, waiting.stdout], [0, 'pod/web-1 condition met\n'], '--for rides out the restart')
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
