import { isObject } from './json.js'

type Check = [expected: string, accepts: (value: unknown) => boolean, required?: boolean]
type Shape = Record<string, Check>

const text: Check = ['a string', value => typeof value === 'string']
const texts: Check = ['a list of strings', value => Array.isArray(value) && value.every(text[1])]
const flag: Check = ['true or false', value => typeof value === 'boolean']
const required = ([expected, accepts]: Check): Check => [expected, accepts, true]
const oneOf = (...values: unknown[]): Check => [`one of ${values.join(', ')}`, value => values.includes(value)]
const whole = (least: number, most = 2 ** 31 - 1): Check => [
  `a whole number from ${least} to ${most}`,
  value => typeof value === 'number' && value === Math.floor(value) && value >= least && value <= most,
]

const kind = oneOf('discovery', 'list', 'page', 'probe', 'watch', 'other', 'check')
const watchFilter: Shape = { resource: text, namespace: text }
const requestFilter: Shape = {
  ...watchFilter,
  kind: [`${kind[0]}, or a list of them`, value => [value].flat().every(kind[1])],
  subresource: text,
  times: whole(1, Infinity),
}
const failure: Shape = {
  status: required(whole(200, 599)),
  reason: text,
  message: text,
  causes: texts,
  retryAfterSeconds: whole(0),
}

const shapes = {
  startTestServer: {
    token: text,
    maxStreams: whole(1),
    http1Only: flag,
    bookmarkIntervalMs: whole(1),
    historyLimit: whole(1, Infinity),
    expiredWatches: oneOf('frame', 'status'),
    streamingLists: oneOf('supported', 'rejected', 'broken', 'ignored'),
    discovery: oneOf('aggregated', 'legacy'),
    numericVersions: flag,
  },
  addResource: {
    group: required(text),
    version: required(text),
    resource: required(text),
    kind: required(text),
    namespaced: flag,
    shortNames: texts,
    selectableFields: texts,
    watchable: flag,
  },
  blackHole: { newConnections: flag },
  loseStore: { newConnections: flag },
  loseUpstream: { newConnections: flag },
  lagCache: { newConnections: flag, delayMs: whole(1) },
  beginShutdown: { newConnections: flag },
  slowLink: { bytesPerSecond: whole(1), roundTripMs: whole(0) },
  goAway: { everyRequest: flag },
  fail: { ...requestFilter, ...failure, body: text, inStream: flag },
  stall: { ...requestFilter, beforeHeaders: flag },
  holdHeaders: requestFilter,
  cut: requestFilter,
  endWatches: watchFilter,
  failWatches: { ...watchFilter, ...failure },
  stallWatches: watchFilter,
  cutWatches: watchFilter,
  writeToWatches: watchFilter,
  endLogs: { message: text },
  container: { container: text, namespace: text },
} satisfies Record<string, Shape>

export type CheckedCall = keyof typeof shapes

/** A misspelt fault would otherwise never happen, and its test would pass. */
export function checkOptions(call: CheckedCall, options: unknown): void {
  const shape: Shape = shapes[call]
  if (!isObject(options)) throw new TypeError(`${call}() takes an object of options.`)
  const unknown = Object.keys(options).find(name => !Object.hasOwn(shape, name))
  if (unknown) throw new TypeError(`${call}() has no option "${unknown}". It takes: ${Object.keys(shape).join(', ')}.`)
  for (const [name, [expected, accepts, isRequired]] of Object.entries(shape)) {
    if (options[name] === undefined ? isRequired : !accepts(options[name])) {
      throw new TypeError(`Option "${name}" of ${call}() must be ${expected}.`)
    }
  }
}
