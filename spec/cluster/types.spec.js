// Compiles the programs in types/ against the built declarations. It is here because it needs the peers.
import { join } from 'node:path'
import t from 'tap'
import ts from 'typescript'
import { describeDiagnostics } from '../../scripts/build/declarations.js'
import { root } from '../../scripts/build/entries.js'
import { installPeers } from '../../scripts/cluster/tools.js'

const fixture = name => join(root, 'spec/cluster/types', name)
const peer = name => join(installPeers(), 'node_modules', name, 'dist/index.d.ts')
const compat = join(root, 'dist/esm/compat.d.ts')
const options = {
  strict: true,
  noEmit: true,
  allowImportingTsExtensions: true,
  erasableSyntaxOnly: true,
  target: ts.ScriptTarget.ES2022,
  module: ts.ModuleKind.NodeNext,
  types: ['node'],
}

// Parsing the peers' declarations takes most of the time, so the programs share what has been parsed.
const host = ts.createCompilerHost(options)
const parse = host.getSourceFile
const parsed = new Map()
host.getSourceFile = (name, ...rest) => parsed.get(name) ?? parsed.set(name, parse(name, ...rest)).get(name)

/** The complaints about the fixtures and our declarations, with each module name in `aliases` standing for a file. */
function compile(names, aliases) {
  const paths = Object.fromEntries(Object.entries(aliases).map(([name, file]) => [name, [file]]))
  const program = ts.createProgram(names.map(fixture), { ...options, paths }, host)
  const own = program.getSourceFiles().filter(({ fileName }) => !fileName.includes('node_modules'))
  return describeDiagnostics([
    ...program.getOptionsDiagnostics(),
    ...own.flatMap(file => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]),
  ])
}

t.test("the client takes kubernetes-types' objects with no cast", async t => {
  t.equal(compile(['client.ts', 'fields.ts'], { models: join(root, 'node_modules/kubernetes-types/core/v1.d.ts') }), '')
})

t.test("controllers, and the manual's operator, compile in strict mode", async t => {
  t.equal(compile(['controller.ts', '../../../docs/examples/operator.ts'], {}), '')
})

for (const [version, name, programs] of [
  ['1.x', 'client-node-1', ['compat.ts']],
  ['2.x', '@kubernetes/client-node', ['compat.ts', 'compat-2.ts']],
]) {
  const aliases = { 'client-node': peer(name), models: fixture('client-node-models.ts') }

  t.test(`the client takes the objects of client-node ${version} with no cast`, async t => {
    t.equal(compile(['client.ts', 'fields.ts'], aliases), '')
  })

  t.test(`a program for client-node ${version} compiles after a change of import`, async t => {
    t.equal(compile(programs, { ...aliases, informers: peer(name) }), '', 'before')
    t.equal(compile(programs, { ...aliases, informers: compat }), '', 'after')
  })
}
