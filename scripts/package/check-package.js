// npm run check:package: the package as users get it, installed outside the checkout and run against a real cluster.
import assert from 'node:assert/strict'
import { copyFileSync, existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { build } from 'esbuild'
import { entries, root } from '../build/entries.js'
import { startCluster } from '../cluster/cluster.js'
import { Child } from './child.js'
import { claim, run } from './run.js'
import { programsFolder, startSetups, tryContexts } from './setups.js'
import { tool, Workspace } from './workspace.js'

const specifiers = entries.map(entry => entry.specifier)
const workspace = new Workspace()
const [publint, attw, jest] = ['publint', 'attw', 'jest'].map(tool)
const tarball = await workspace.pack()
const project = await workspace.install('from-tarball', tarball, programsFolder)
const [gitProject] = await Promise.all([
  workspace.commit().then(url => workspace.install('from-git', url, programsFolder)),
  checkShape(),
])

const cluster = await startCluster()
const withSetups = await startSetups(cluster)
const environment = KUBECONFIG => ({ ...process.env, KUBECONFIG })
try {
  await checkInstalled('npm pack', project)
  await checkInstalled('a git URL', gitProject)
  await claim('it works under Jest with no configuration', () =>
    withSetups(kubeconfig => run(jest, [], { cwd: project, env: environment(kubeconfig) })),
  )
  for (const format of ['esm', 'cjs']) await checkBundle(format)
} finally {
  await cluster.close()
}

async function checkShape() {
  const node = (...args) => run(process.execPath, args, { cwd: project })
  await claim('publint finds nothing', () => run(publint, ['run', tarball, '--strict']))
  await claim('are-the-types-wrong finds nothing', () => run(attw, [tarball, '--no-definitely-typed']))
  await claim('import and require give the same names, and one copy of each class', () =>
    node('formats.cjs', ...specifiers),
  )
  await claim(
    'importing has no side effects, and loads no bundled package, and no SOCKS, plugin or OIDC code',
    async () => {
      assert.deepEqual({ ...(await node('side-effects.js', ...specifiers)) }, { stdout: '', stderr: '' })
    },
  )
  await claim('it carries the licences of the code bundled into it', () => {
    const notices = readFileSync(join(project, 'node_modules/kubevigil/dist/THIRD-PARTY-LICENSES.txt'), 'utf8')
    for (const name of ['http2-wrapper', 'stream-json', 'string-width', 'ws', 'yaml']) {
      assert.match(notices, new RegExp(`^${name} [\\d.]+\n\n[^]{0,400}Copyright`, 'm'))
    }
  })
  await checkTypes('core-types', { lib: 'es2022,dom' })
  await checkTypes('node-types', { lib: 'es2022', types: 'node', typeRoots: join(root, 'node_modules/@types') })
}

async function checkTypes(name, options) {
  const copies = ['mts', 'cts'].map(extension => `${name}.${extension}`)
  for (const copy of copies) copyFileSync(join(project, `${name}.ts`), join(project, copy))
  const resolutions = { node16: ['node16', ...copies], bundler: ['esnext', `${name}.ts`] }
  for (const [moduleResolution, [module, ...files]] of Object.entries(resolutions)) {
    const flags = Object.entries({ ...options, module, moduleResolution, target: 'es2022' }).flatMap(
      ([flag, value]) => [`--${flag}`, value],
    )
    const tsc = [join(root, 'node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--skipDefaultLibCheck']
    await claim(`${name}.ts compiles under ${moduleResolution}`, () =>
      run(process.execPath, [...tsc, ...flags, ...files], { cwd: project }),
    )
  }
}

async function checkInstalled(origin, cwd) {
  const path = '/api/v1/namespaces/default/configmaps'
  async function follow(command, typeOf) {
    await cluster.admin.delete(path)
    await cluster.admin.create(path, { metadata: { name: 'settings' } })
    const child = new Child(command, { cwd, env: environment(cluster.kubeconfig) })
    const types = () => child.lines.map(typeOf)
    try {
      await child.waitFor(() => types().includes('SYNCED'), 'it has synced')
      await cluster.admin.delete(`${path}/settings`)
      await child.waitFor(() => types().includes('DELETED'), 'it sees the delete')
      assert.deepEqual(types(), ['ADDED', 'SYNCED', 'DELETED'])
    } finally {
      child.signal('SIGINT')
      await child.ended()
    }
  }
  await claim(`installed from ${origin}, the manual's links lead somewhere`, () => {
    const folder = join(cwd, 'node_modules/kubevigil')
    const pages = readdirSync(folder, { recursive: true }).filter(name => name.endsWith('.md'))
    const targets = pages.flatMap(page => {
      const prose = readFileSync(join(folder, page), 'utf8').replace(/^```.*?^```/gms, '')
      const links = prose.matchAll(/\]\((?!https?:)([^)#\s]+)/g)
      return [...links].map(([, link]) => join(dirname(page), link))
    })
    assert(targets.includes('docs/tutorial.md'))
    assert.deepEqual(
      targets.filter(target => !existsSync(join(folder, target))),
      [],
    )
  })
  await claim(`installed from ${origin}, a watch runs`, () => follow([process.execPath, 'watch.js'], line => line))
  await claim(`installed from ${origin}, the command runs`, async () => {
    const command = join(cwd, 'node_modules/.bin/kubevigil')
    const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
    assert((await run(command, ['--version'])).stdout.includes(version))
    await follow([command, 'configmaps', '-n', 'default'], line => JSON.parse(line).type)
  })
}

function checkBundle(format) {
  return claim(`one minified ${format} file uses YAML, a plugin and each kind of proxy`, async () => {
    // Outside the project, where no node_modules can stand in for what the bundle lacks.
    const outfile = join(workspace.folder, format === 'esm' ? 'bundle.mjs' : 'bundle.cjs')
    const entryPoints = [join(project, 'try-contexts.js')]
    const { warnings } = await build({ entryPoints, outfile, format, bundle: true, minify: true, platform: 'node' })
    assert.deepEqual(warnings, [])
    await tryContexts(withSetups, [process.execPath, outfile])
  })
}
