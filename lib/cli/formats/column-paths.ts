import { harmless } from '../output/text.js'
import { UsageError } from '../usage.js'
import { compileLoosePath, type Path } from './json-path.js'

export interface Column {
  title: string
  path: Path
}

/** The text of `-o custom-columns=`. */
export function readColumns(text: string): Column[] {
  // A comma within brackets belongs to its path.
  return text.split(/,(?![^[]*\])/).map(column => {
    const [, title, path] = /^([^:]*):(.+)$/s.exec(column) ?? []
    if (!path) throw new UsageError(`The custom column "${column}" is not TITLE:PATH, as in NAME:.metadata.name.`)
    return { title: harmless(title!), path: compileLoosePath(path) }
  })
}
