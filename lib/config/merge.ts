import type { PlatformPath } from 'node:path'
import { isRecord } from '../api/objects.js'
import { conceal } from './conceal.js'
import { asFlag, describeSource, type Fields, type Kind, origin, originOf, quote } from './entry.js'
import type { LoadedKubeConfig } from './kubeconfig.js'
import { configError } from './text.js'

export interface Parsed {
  data: unknown
  /** Absolute. A parsed object has none, and its paths start from the working directory. */
  file?: string
}

const pathFields = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile']
const flagFields = ['insecure-skip-tls-verify', 'disable-compression', 'provideClusterInfo']

/** The first file to define a name supplies the whole entry, and the first to set a current context wins. */
export function merge(sources: Parsed[], paths: PlatformPath): LoadedKubeConfig {
  const roots = sources.map(source => ({ root: rootOf(source), file: source.file }))
  const section = <T>(kind: Kind): T => {
    const merged = new Map<string, object>()
    for (const { root, file } of roots) {
      for (const [name, fields] of entriesOf(root, kind, file)) {
        if (merged.has(name)) continue
        const entry = conceal(settled(fields, file === undefined ? '' : paths.dirname(file), paths))
        merged.set(name, { name, [kind]: Object.defineProperty(entry, origin, { value: file ?? originOf(fields) }) })
      }
    }
    return [...merged.values()] as T
  }
  const current = roots.map(({ root, file }) => nameOf(root['current-context'], 'current-context', file))
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': current.find(Boolean) ?? '',
    clusters: section('cluster'),
    users: section('user'),
    contexts: section('context'),
  }
}

function malformed(file: string | undefined, problem: string): Error {
  return configError(`In ${describeSource(file)}, ${problem}`)
}

function rootOf({ data, file }: Parsed): Fields {
  if (data === null) return {}
  if (!isRecord(data)) throw malformed(file, 'the top level is not a mapping. Check that this is a kubeconfig.')
  if (data.kind && data.kind !== 'Config') {
    throw malformed(file, 'field "kind" must be exactly "Config". Check that this is a kubeconfig.')
  }
  if ('currentContext' in data && !('current-context' in data)) {
    throw malformed(file, 'field "currentContext" must be "current-context". Use the field names of a kubeconfig file.')
  }
  return data
}

function nameOf(value: unknown, field: string, file: string | undefined): string {
  if (typeof value === 'object' && value !== null) throw malformed(file, `field "${field}" must be a string.`)
  return String(value ?? '')
}

function entriesOf(root: Fields, kind: Kind, file: string | undefined): Map<string, Fields> {
  const list = root[`${kind}s`] ?? []
  if (!Array.isArray(list)) throw malformed(file, `field "${kind}s" must be a list. Start each entry with "- ".`)
  const entries = new Map<string, Fields>()
  for (const [index, item] of list.entries()) {
    if (item === null) continue
    const at = `${kind}s[${index}]`
    if (!isRecord(item)) throw malformed(file, `field "${at}" must be a mapping with "name" and "${kind}".`)
    const name = nameOf(item.name, `${at}.name`, file)
    const fields = item[kind] ?? {}
    if (!isRecord(fields)) throw malformed(file, `${kind} ${quote(name)}, field "${kind}" must be a mapping.`)
    if (entries.has(name)) throw malformed(file, `${kind} ${quote(name)} is defined twice. Rename or remove one.`)
    entries.set(name, fields)
  }
  return entries
}

/** A copy with absolute paths and real booleans. Values of the wrong type wait until the entry is used. */
function settled(fields: Fields, folder: string, paths: PlatformPath): Fields {
  const settle = (name: string, value: unknown): unknown => {
    if (flagFields.includes(name)) return asFlag(value)
    if (name === 'exec' && isRecord(value)) return settled(value, folder, paths)
    if (typeof value !== 'string' || value === '') return value
    const isPath = name === 'command' ? value.includes('/') || value.includes(paths.sep) : pathFields.includes(name)
    return isPath && !paths.isAbsolute(value) ? paths.resolve(folder, value) : value
  }
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, settle(name, value)]))
}
