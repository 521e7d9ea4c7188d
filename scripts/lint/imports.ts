import { dirname, resolve } from 'node:path'
import type { Rule } from 'eslint'
import ts from 'typescript'

export interface Import {
  specifier: string
  /** The source file that a relative specifier names. */
  file: string | undefined
  offset: number
}

/** Every import of a source file: static, dynamic, re-exported, or of types alone. */
export function importsOf(file: string, text: string): Import[] {
  return ts.preProcessFile(text).importedFiles.map(({ fileName: specifier, pos }) => ({
    specifier,
    file: specifier.startsWith('.') ? resolve(dirname(file), specifier.replace(/\.js$/, '.ts')) : undefined,
    offset: pos,
  }))
}

/** A rule that reports each import to which `object` has an objection. */
export function importRule(object: (importer: string, imported: Import) => string | undefined): Rule.RuleModule {
  return {
    create: context => ({
      Program() {
        const { filename, sourceCode } = context
        for (const imported of importsOf(filename, sourceCode.text)) {
          const message = object(filename, imported)
          if (message) context.report({ message, loc: sourceCode.getLocFromIndex(imported.offset) })
        }
      },
    }),
  }
}
