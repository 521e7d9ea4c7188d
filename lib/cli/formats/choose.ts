import type { Target } from '../targets.js'
import type { Screen } from '../output/text.js'
import { UsageError } from '../usage.js'
import { customColumns, readColumns } from './custom-columns.js'
import type { Format } from './format.js'
import { jsonFormat, nameFormat, templateFormat, yamlFormat } from './lines.js'
import { ServerColumns } from './server-columns.js'
import { Table } from './table.js'
import { compileTemplate } from './template.js'

export type FormatMaker = (screen: Screen, targets: Target[]) => Format

const plain: Record<string, FormatMaker> = {
  columns: (screen, targets) => new ServerColumns(screen, targets, false),
  wide: (screen, targets) => new ServerColumns(screen, targets, true),
  table: (screen, targets) => new Table(screen, targets),
  json: () => jsonFormat,
  yaml: () => yamlFormat,
  name: () => nameFormat,
}

/** Reads the value of `-o`, so that a mistake in it shows before anything is asked of the server. */
export function chooseFormat(output: string): FormatMaker {
  if (Object.hasOwn(plain, output)) return plain[output]!
  const [, name, argument] = /^(jsonpath|custom-columns)(?:=(.*))?$/s.exec(output) ?? []
  if (!name) {
    const names = [...Object.keys(plain), 'jsonpath=...', 'custom-columns=...']
    throw new UsageError(`The output "${output}" is not one of ${names.join(', ')}.`)
  }
  if (name === 'custom-columns') {
    const columns = readColumns(argument ?? '')
    return screen => customColumns(screen, columns)
  }
  if (!argument) throw new UsageError("The output jsonpath needs a template, as in jsonpath='{.metadata.name}'.")
  const format = templateFormat(compileTemplate(argument))
  return () => format
}
