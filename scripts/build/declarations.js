import { join, posix, relative } from 'node:path'
import ts from 'typescript'
import { entries, root, sourceOf } from './entries.js'

const formatHost = { getCanonicalFileName: name => name, getCurrentDirectory: () => root, getNewLine: () => '\n' }

export function describeDiagnostics(diagnostics) {
  return ts.formatDiagnostics(diagnostics, formatHost)
}

/** The declarations that the entry points reach, as a map of module names, such as `api/errors`, to text. */
export function emitDeclarations() {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile)
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root)
  const modules = new Set(entries.map(entry => entry.module))
  // Checking the types is the job of `npm run typecheck`.
  const overrides = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true }
  const program = ts.createProgram([...modules].map(sourceOf), { ...options, ...overrides })

  const declarations = new Map()
  for (const module of modules) {
    const source = program.getSourceFile(sourceOf(module))
    if (!source) throw new Error(`${relative(root, sourceOf(module))} is imported, but does not exist.`)
    const { diagnostics } = program.emit(source, (_path, text) => declarations.set(module, withLibraries(text)))
    if (diagnostics.length > 0) throw new Error(describeDiagnostics(diagnostics))
    for (const { fileName } of ts.preProcessFile(declarations.get(module)).importedFiles) {
      if (fileName.startsWith('.')) modules.add(posix.join(posix.dirname(module), fileName.replace(/\.js$/, '')))
    }
  }
  return declarations
}

// Users should not have to change their `lib` setting because we support `await using`.
function withLibraries(text) {
  return /asyncDispose|AsyncDisposable/.test(text) ? `/// <reference lib="esnext.disposable" />\n${text}` : text
}
