import { invalidOption } from '../api/errors.js'
import {
  aBoolean,
  aCount,
  aFunction,
  anObject,
  aSignal,
  aString,
  aText,
  checkOptions,
  type Rule,
} from '../api/options.js'
import { pathSegment } from '../api/paths.js'
import { parseLine, timeAt } from './lines.js'
import { fingerprintLength } from './position.js'
import type { LogCheckpoint, LogOptions } from './types.js'

export interface Checked extends Pick<LogOptions, 'tailLines' | 'resumeFrom' | 'signal' | 'onError' | 'clock'> {
  /** What is not given is empty, and so is the namespace for all of them. */
  readonly selection: LogCheckpoint['selection']
  readonly follow: boolean
  readonly since: string | undefined
  readonly maxLineLength: number
  readonly maxStreams: number
}

function timeOf(value: unknown): string | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : timeAt(value.getTime())
  const line = typeof value === 'string' ? parseLine(`${value} `, 1) : undefined
  return line?.text === '' && !Number.isNaN(Date.parse(line.time)) ? line.time : undefined
}

const atLeast = (least: number): Rule => [
  `a whole number from ${least}`,
  value => Number.isSafeInteger(value) && (value as number) >= least,
]

const rules: Record<keyof LogOptions, Rule> = {
  namespace: aText,
  allNamespaces: aBoolean,
  name: aText,
  labelSelector: aString,
  container: aText,
  follow: aBoolean,
  since: ['a Date, or a time such as "2030-01-31T12:00:00Z"', value => timeOf(value) !== undefined],
  tailLines: atLeast(0),
  resumeFrom: ['a checkpoint', () => true],
  maxLineLength: atLeast(fingerprintLength),
  maxStreams: aCount,
  signal: aSignal,
  onError: aFunction,
  clock: anObject,
}

export function checkLogOptions(options: LogOptions, defaultNamespace: string | undefined): Checked {
  if (typeof defaultNamespace !== 'string') throw invalidOption('logs() takes a client first. Await createClient().')
  checkOptions('logs', options, rules)
  const { name, labelSelector, allNamespaces, container = '' } = options
  if ((name === undefined) === (labelSelector === undefined)) {
    throw invalidOption('logs() takes either "name", for one pod, or "labelSelector", for many.')
  }
  if (allNamespaces && (name || options.namespace)) {
    throw invalidOption('Option "allNamespaces" of logs goes with "labelSelector", and with no "namespace".')
  }
  const namespace = allNamespaces ? '' : (options.namespace ?? defaultNamespace)
  if (name) pathSegment('name', name)
  return {
    ...options,
    selection: { namespace, name: name ?? '', labelSelector: labelSelector ?? '', container },
    follow: options.follow ?? true,
    since: timeOf(options.since),
    maxLineLength: options.maxLineLength ?? 2 ** 20,
    maxStreams: options.maxStreams ?? 500,
  }
}
