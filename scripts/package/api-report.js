import { join } from 'node:path'
import { build } from 'esbuild'
import ts from 'typescript'
import { entries, root } from '../build/entries.js'
import { run } from './run.js'

const printer = ts.createPrinter({ removeComments: true })
const typesFolder = join(root, 'dist/cjs/types')
const byName = (a, b) => (a.name < b.name ? -1 : Number(a.name > b.name))

/** The public API of the build in dist/ as Markdown. It leaves out comments, so only a real change alters it. */
export async function apiReport() {
  const pathOf = entry => join(typesFolder, `${entry.module}.d.ts`)
  const program = ts.createProgram(entries.map(pathOf), { module: ts.ModuleKind.NodeNext, types: [] })
  const checker = program.getTypeChecker()
  const resolve = symbol => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol)

  const exporters = new Map()
  const sections = []
  for (const entry of entries) {
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(pathOf(entry))))
    for (const symbol of symbols.map(resolve))
      exporters.set(symbol, [...(exporters.get(symbol) ?? []), entry.specifier])
    const values = Object.keys(await import(entry.specifier))
    const types = symbols.map(symbol => symbol.name).filter(name => !values.includes(name))
    sections.push(`### \`${entry.specifier}\`\n\n- Values: ${listOf(values)}\n- Types: ${listOf(types)}`)
  }

  const reached = new Set(exporters.keys())
  const visit = node => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node)
    if (symbol && statementsOf(resolve(symbol)).length > 0) reached.add(resolve(symbol))
    ts.forEachChild(node, visit)
  }
  for (const symbol of reached) statementsOf(symbol).forEach(visit)

  const declarations = [...reached].sort(byName).map(symbol => {
    const origin = exporters.get(symbol)?.join(', ') ?? 'not exported'
    return [`// ${origin}`, ...statementsOf(symbol).map(print)].join('\n')
  })
  const { stdout: help } = await run(process.execPath, [join(root, 'dist/esm/cli.js'), '--help'])
  return [
    '# Public API',
    'Written by `npm run check:api -- --update`. `npm run check:api` fails when the build differs from this page.',
    '## Exports',
    ...sections,
    '## Declarations',
    'Each is headed by the entry points that export it. Those that are not exported give shape to those that are.',
    `\`\`\`typescript\n${declarations.join('\n\n')}\n\`\`\``,
    '## Diagnostics channels',
    listOf(await channelNames()),
    '## The command',
    `\`\`\`text\n${help.trim()}\n\`\`\`\n`,
  ].join('\n\n')
}

async function channelNames() {
  const settings = { bundle: true, platform: 'node', packages: 'external', write: false, logLevel: 'error' }
  const { outputFiles } = await build({ entryPoints: [join(root, 'dist/esm/index.js')], ...settings })
  return [...outputFiles[0].text.matchAll(/\bchannel\d*\)?\("(.+?)"\)/g)].map(([, name]) => name)
}

function listOf(names) {
  const quoted = names.toSorted().map(name => `\`${name}\``)
  return quoted.join(', ') || 'none'
}

/** The top-level statements of ours that declare the symbol. */
function statementsOf(symbol) {
  return (symbol.declarations ?? [])
    .map(node => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter(node => node.parent && ts.isSourceFile(node.parent) && node.parent.fileName.includes('dist/cjs/types/'))
}

function print(statement) {
  const text = printer.printNode(ts.EmitHint.Unspecified, statement, statement.getSourceFile())
  const plain = text.replace(/^(export )?(declare )?/, '').replace(/^ *(#private|private .*);\n/gm, '')
  // One member a line, so that a new error code is one line of a diff.
  return /^type .*= ('[^']+' \| ){6}/.test(plain)
    ? plain.replace(/ [=|] /g, mark => `${mark === ' = ' ? ' =' : ''}\n    | `)
    : plain
}
