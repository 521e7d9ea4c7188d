import { lazyModule } from '../../config/lazy-module.js'
import type { Target } from '../targets.js'
import type { Screen } from '../output/text.js'
import { UsageError } from '../usage.js'
import { readColumns } from './column-paths.js'
import type { Format } from './format.js'
import { jsonFormat, nameFormat, templateFormat, yamlFormat } from './lines.js'
import { compileTemplate } from './template.js'

export type FormatMaker = (screen: Screen, targets: Target[]) => Format | Promise<Format>

const loadTabular = lazyModule(() => import('./tabular.js'))

const plain: Record<string, FormatMaker> = {
  columns: async (screen, targets) => new (await loadTabular()).ServerColumns(screen, targets, false),
  wide: async (screen, targets) => new (await loadTabular()).ServerColumns(screen, targets, true),
  table: async (screen, targets) => new (await loadTabular()).Table(screen, targets),
  json: () => jsonFormat,
  yaml: yamlFormat,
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
    return async screen => (await loadTabular()).customColumns(screen, columns)
  }
  if (!argument) throw new UsageError("The output jsonpath needs a template, as in jsonpath='{.metadata.name}'.")
  const template = compileTemplate(argument)
  return screen => templateFormat(template, screen)
}
