import { parseArgs } from 'node:util'
import { checkFlagsOf, isStreamVerb, type PortPair, readStreamWords, type StreamVerb } from './streams/arguments.js'
import { UsageError } from './usage.js'

const flag = { type: 'boolean' } as const
const valued = { type: 'string' } as const
const repeated = { type: 'string', multiple: true } as const

const options = {
  namespace: { ...valued, short: 'n' },
  'all-namespaces': { ...flag, short: 'A' },
  selector: { ...valued, short: 'l' },
  'field-selector': valued,
  output: { ...valued, short: 'o' },
  'watch-only': flag,
  // These two change nothing, but fingers that know kubectl type them.
  all: flag,
  watch: { ...flag, short: 'w' },
  'show-managed-fields': flag,
  for: repeated,
  timeout: valued,
  'max-lag': valued,
  checkpoint: valued,
  'cluster-id': valued,
  container: { ...valued, short: 'c' },
  follow: { ...flag, short: 'f' },
  since: valued,
  'since-time': valued,
  tail: valued,
  timestamps: flag,
  prefix: flag,
  address: valued,
  kubeconfig: valued,
  context: valued,
  as: valued,
  'as-group': repeated,
  verbose: { ...flag, short: 'v' },
  help: { ...flag, short: 'h' },
  version: flag,
} as const

type Name = keyof typeof options

type ValueOf<Option> = Option extends typeof repeated ? string[] : Option extends typeof valued ? string : boolean

export type Flags = { [N in Name]?: ValueOf<(typeof options)[N]> }

/** A resource as it was typed, and perhaps one object of it. */
export interface ResourceArgument {
  type: string
  name?: string
}

// As in kubectl, an empty one of these means its default. An empty file name is more likely an unset variable.
const mayBeEmpty = ['namespace', 'selector', 'field-selector', 'context']

export interface Arguments {
  flags: Flags
  resources: ResourceArgument[]
  /** For `logs` and `port-forward`. */
  stream?: { verb: StreamVerb; ports: PortPair[] }
}

export function readArguments(args: string[]): Arguments {
  // Not strict, because the strict parser refuses `--flag=false` and words its errors for programmers.
  const { tokens, positionals } = parseArgs({ args, options, strict: false, allowPositionals: true, tokens: true })
  const given: Record<string, unknown> = {}
  for (const token of tokens) {
    if (token.kind !== 'option') continue
    const value = valueOf(token)
    given[token.name] = options[token.name as Name] === repeated ? [given[token.name] ?? [], value].flat() : value
  }
  const flags = given as Flags
  if (flags.help || flags.version) return { flags, resources: [] }
  if (flags.namespace?.split(',').some(name => !/^[a-z\d][a-z\d-]*$/.test(name))) {
    throw new UsageError(`The namespace "${flags.namespace}" is not valid: use lower-case letters, digits and "-".`)
  }
  if (flags['as-group'] && !flags.as) throw new UsageError('The flag --as-group needs --as.')
  const [verb, ...rest] = positionals
  checkFlagsOf(verb, Object.keys(given))
  if (isStreamVerb(verb)) {
    const { target, ports } = readStreamWords(verb, rest, flags)
    return { flags, resources: target ? resourcesIn([target]) : [], stream: { verb, ports } }
  }
  if (verb === 'wait' && !flags.for) throw new UsageError('Say what to wait for, as in --for=condition=Ready.')
  return { flags, resources: resourcesIn(verb === 'get' || verb === 'wait' ? rest : positionals) }
}

function valueOf(token: { name: string; rawName: string; value?: string; inlineValue?: boolean }): unknown {
  const { name, rawName, inlineValue } = token
  if (!Object.hasOwn(options, name)) throw new UsageError(`There is no flag ${rawName}; see kubevigil --help.`)
  // kubectl reads `-n=web` as `-n web`.
  const value = inlineValue && !rawName.startsWith('--') ? token.value?.replace(/^=/, '') : token.value
  if (options[name as Name].type === 'boolean') {
    if (value === undefined || value === 'true' || value === 'false') return value !== 'false'
    throw new UsageError(`The flag ${rawName} takes no value but true or false.`)
  }
  if (value === '' && mayBeEmpty.includes(name)) return undefined
  if (!value || (!inlineValue && /^-(?!\d)/.test(value))) throw new UsageError(`The flag ${rawName} needs a value.`)
  return value
}

function resourcesIn(words: string[]): ResourceArgument[] {
  const [first, ...names] = words
  if (first === undefined) throw new UsageError('Name a resource, as in "kubevigil pods", or see kubevigil --help.')
  const resources = words.some(word => word.includes('/'))
    ? words.map(typeAndName)
    : first
        .split(',')
        .flatMap((type): ResourceArgument[] => (names.length > 0 ? names.map(name => ({ type, name })) : [{ type }]))
  for (const { type, name } of resources) {
    if (!/^[a-z\d][a-z\d.-]*$/i.test(type)) throw new UsageError(`"${type}" is not a resource type such as pods.`)
    if (name !== undefined && /^\.{0,2}$|%/.test(name)) throw new UsageError(`"${name}" is not the name of an object.`)
  }
  return resources
}

function typeAndName(word: string): ResourceArgument {
  const [type, name, ...rest] = word.split('/')
  if (type && name && rest.length === 0) return { type, name }
  throw new UsageError(`"${word}" is not TYPE/NAME; once one argument has that form, all must.`)
}
