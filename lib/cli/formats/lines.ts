import { lazyModule } from '../../config/lazy-module.js'
import type { WatchEvent } from '../../index.js'
import { toJson } from '../json.js'
import type { Target } from '../targets.js'
import { harmless, type Screen } from '../output/text.js'
import type { Format } from './format.js'
import type { Template } from './template.js'

const loadYamlWriter = lazyModule(() => import('./yaml.js'))

function textForEach(textOf: (event: WatchEvent, target: Target) => string | undefined): Format {
  return {
    gatherMs: 0,
    row(event, target) {
      const text = textOf(event, target)
      return text ? [text.endsWith('\n') ? text : `${text}\n`] : undefined
    },
    render: rows => rows.join(''),
  }
}

export const jsonFormat = textForEach((event, { key }) =>
  harmless(toJson(event.type === 'SYNCED' ? { ...event, resource: key } : event)),
)

export const nameFormat = textForEach((event, { prefix }) =>
  event.type === 'SYNCED' ? undefined : harmless(`${prefix}/${event.object.metadata.name}`),
)

/** The event's type is a comment, so that the documents are the objects, as they are from kubectl. */
export async function yamlFormat(): Promise<Format> {
  const { toYaml } = await loadYamlWriter()
  return textForEach(event => (event.type === 'SYNCED' ? undefined : `--- # ${event.type}\n${toYaml(event.object)}`))
}

/** A pipe or a file gets each value as it is, so that a certificate can be saved. */
export function templateFormat(template: Template, screen: Screen): Format {
  const shown = screen.isTerminal ? harmless : (text: string): string => text
  return textForEach(event => (event.type === 'SYNCED' ? undefined : template(event.object, shown)))
}
