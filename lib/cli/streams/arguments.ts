// The words and flags of `kubevigil logs` and `kubevigil port-forward`.
import { UsageError } from '../usage.js'

export type StreamVerb = keyof typeof ownFlags

export interface PortPair {
  localPort?: number
  port: number | string
}

const commonFlags = ['namespace', 'kubeconfig', 'context', 'as', 'as-group', 'verbose', 'help', 'version']
const ownFlags = {
  logs: ['container', 'follow', 'since', 'since-time', 'tail', 'timestamps', 'prefix'],
  'port-forward': ['address'],
}
const borrowedFlags = { logs: ['all-namespaces', 'selector', 'checkpoint', 'cluster-id'], 'port-forward': [] }

export const isStreamVerb = (word: string | undefined): word is StreamVerb => word === 'logs' || word === 'port-forward'

/** A flag that would change nothing is refused. */
export function checkFlagsOf(verb: string | undefined, given: string[]): void {
  for (const name of given) {
    const owner = Object.entries(ownFlags).find(([, names]) => names.includes(name))?.[0]
    if (owner && owner !== verb) throw new UsageError(`The flag --${name} is only for kubevigil ${owner}.`)
    if (!owner && isStreamVerb(verb) && ![...commonFlags, ...borrowedFlags[verb]].includes(name)) {
      throw new UsageError(`kubevigil ${verb} has no flag --${name}; see kubevigil --help.`)
    }
  }
}

/** `target` is `TYPE/NAME`, and missing for a selector. */
export function readStreamWords(
  verb: StreamVerb,
  [word, ...rest]: string[],
  flags: { namespace?: string; selector?: string; 'all-namespaces'?: boolean },
): { target?: string; ports: PortPair[] } {
  const target = word?.includes('/') ? word : word === undefined ? undefined : `pod/${word}`
  if (flags.namespace?.includes(',')) throw new UsageError(`kubevigil ${verb} takes one namespace.`)
  if (verb === 'port-forward') {
    if (rest.length === 0) throw new UsageError('Name a pod and a port, as in "kubevigil port-forward db-0 5432".')
    return { target, ports: rest.map(readPorts) }
  }
  if (rest.length > 0 || Boolean(target) === Boolean(flags.selector)) {
    throw new UsageError('Name one pod, one TYPE/NAME or a selector with -l. For a container, use -c.')
  }
  if (target && flags['all-namespaces']) throw new UsageError(`${target} needs a namespace: use -n, or -A with -l.`)
  return { target, ports: [] }
}

function readPorts(word: string): PortPair {
  const [, local, number, name] = /^(?:(\d*):)?(?:(\d+)|([a-z\d-]*[a-z][a-z\d-]*))$/.exec(word) ?? []
  const port = name ?? Number(number)
  if ((name || (Number(number) >= 1 && Number(number) <= 65_535)) && !(Number(local) > 65_535)) {
    return { localPort: local === undefined ? undefined : Number(local), port }
  }
  throw new UsageError(`"${word}" is not a port such as 80, 8080:80 or :80.`)
}
