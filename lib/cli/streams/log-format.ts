import type { GapReason, LogEvent } from '../../logs/index.js'
import type { Flags } from '../arguments.js'
import { type Colour, harmless, type Screen } from '../output/text.js'

type EventOf<Type> = Extract<LogEvent, { type: Type }>

const podColours: Colour[] = ['cyan', 'green', 'magenta', 'yellow', 'blue']
// eslint-disable-next-line no-control-regex -- Tabs and colours are the controls that a log may keep.
const kept = /(\t|\x1b\[[\d;:]{0,64}m)/

const reasons: Record<GapReason, string> = {
  rotated: 'the log was rotated',
  unseen: 'the log begins later than its container, and may have been rotated',
  restarted: 'the container restarted before it had been read',
  deleted: 'the pod went before it had been read',
  unavailable: 'the node no longer has the log',
}

/** On a terminal a line has its pod's prefix, and cannot steer it. Elsewhere it is as the container wrote it. */
export function lineFormat(flags: Flags, screen: Screen, isTerminal: boolean): (event: EventOf<'LINE'>) => string {
  const { prefix = isTerminal, timestamps } = flags
  // Pods take the colours in turn. The oldest are forgotten.
  const colours = new Map<string, Colour>()
  let turn = 0
  const colourOf = (pod: string): Colour => {
    if (!colours.has(pod)) colours.set(pod, podColours[turn++ % podColours.length]!)
    if (colours.size > 10_000) colours.delete(colours.keys().next().value!)
    return colours.get(pod)!
  }
  return event => {
    const label = prefix ? `${screen.paint(colourOf(event.pod), `[${harmless(sourceOf(event, flags))}]`)} ` : ''
    return `${label}${timestamps ? `${event.time} ` : ''}${isTerminal ? tamed(event.text) : event.text}\n`
  }
}

/** What stderr says of an event, if anything. */
export function noticeOf(event: LogEvent, flags: Flags): [Colour, string] | undefined {
  if (event.type === 'LINE' && !event.truncated) return undefined
  const source = sourceOf(event, flags)
  if (event.type === 'LINE')
    return ['yellow', `${source}: the line at ${event.time} was cut to ${event.text.length} characters`]
  if (event.type === 'GAP') {
    const span = `${event.from ?? 'the start'} to ${event.to ?? 'the end'}`
    return ['yellow', `${source}: lines may be missing from ${span}: ${reasons[event.reason]}`]
  }
  if (!flags.verbose) return undefined
  return [
    'dim',
    `${source}: ${event.type === 'STARTED' ? 'started' : `ended with code ${event.exitCode ?? 'unknown'}`}`,
  ]
}

function sourceOf({ namespace, pod, container }: LogEvent, flags: Flags): string {
  return `${flags['all-namespaces'] ? `${namespace}/` : ''}${pod}/${container}`
}

/** A colour ends with its line. */
function tamed(text: string): string {
  const safe = text
    .split(kept)
    .map((part, index) => (index % 2 === 0 ? harmless(part) : part))
    .join('')
  return safe.includes('\x1b') ? `${safe}\x1b[0m` : safe
}
