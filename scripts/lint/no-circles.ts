import { readFileSync, statSync } from 'node:fs'
import { dirname, relative } from 'node:path'
import { importRule, importsOf } from './imports.js'

const known = new Map<string, { modifiedMs: number; imported: string[] }>()

function filesImportedBy(file: string): string[] {
  // An editor keeps the linter running while files change.
  const modifiedMs = statSync(file, { throwIfNoEntry: false })?.mtimeMs
  if (modifiedMs === undefined) return []
  if (known.get(file)?.modifiedMs !== modifiedMs) {
    const imported = importsOf(file, readFileSync(file, 'utf8')).flatMap(each => each.file ?? [])
    known.set(file, { modifiedMs, imported })
  }
  return known.get(file)!.imported
}

/** The shortest chain of imports from one file to another, with both ends. */
function chainBetween(start: string, end: string): string[] | undefined {
  const chains = new Map([[start, [start]]])
  for (const [file, chain] of chains) {
    if (file === end) return chain
    for (const next of filesImportedBy(file)) if (!chains.has(next)) chains.set(next, [...chain, next])
  }
  return undefined
}

export const noCircles = importRule((importer, { file }) => {
  const chain = file ? chainBetween(file, importer) : undefined
  return chain && `An import circle: ${chain.map(link => relative(dirname(importer), link)).join(' → ')}.`
})
