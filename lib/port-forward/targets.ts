import { invalidOption, VigilError } from '../api/errors.js'
import type { Informer } from '../cache/types.js'
import type { Client } from '../client/client.js'
import type { PortForwardOptions } from './types.js'

interface Pod {
  metadata: { name: string; deletionTimestamp?: string }
  spec?: Partial<Record<'containers' | 'initContainers', { ports?: { name?: string; containerPort: number }[] }[]>>
  status?: { phase?: string; conditions?: { type: string; status: string }[] }
}

interface Service {
  spec?: {
    selector?: Record<string, string>
    ports?: { name?: string; port: number; protocol?: string; targetPort?: number | string }[]
  }
}

export interface Target {
  readonly pod: string
  readonly port: number
}

type Options = PortForwardOptions & { namespace: string }

const podFields = [
  'metadata.deletionTimestamp',
  'spec.containers.ports',
  'spec.initContainers.ports',
  'status.phase',
  'status.conditions',
]

/** Says where the next connection goes, from informers of the Service and the pods. */
export class Targets {
  readonly #client: Client
  readonly #options: Options
  /** Of what was named: the Service, or else the pods. */
  readonly #named: Informer<unknown>
  #selected: { labelSelector: string; pods: Informer<unknown> } | undefined
  #turn = 0

  constructor(client: Client, options: Options) {
    const { service, name, labelSelector } = options
    this.#client = client
    this.#options = options
    this.#named = service
      ? this.#inform('services', { name: service })
      : this.#inform('pods', { name, labelSelector, fields: podFields })
  }

  /** Throws for what a typing mistake would explain. Pods that are not ready yet are none. */
  async check(): Promise<void> {
    const { name, service, port } = this.#options
    await this.#named.synced
    if (service) await this.#podsOf(this.#route().labelSelector)
    else if (name) portOf(this.#pod(), port)
  }

  /** Resolves when the client has been closed, or this has. */
  async closed(): Promise<void> {
    for await (const event of this.#named) void event
  }

  async next(): Promise<Target> {
    const { name, service, namespace, labelSelector } = this.#options
    if (name) return { pod: name, port: portOf(this.#pod(), this.#options.port) }
    const route = service ? this.#route() : undefined
    const pods = route ? await this.#podsOf(route.labelSelector) : this.#named
    const ready = (pods.list() as Pod[]).filter(isReady)
    const pod = ready[this.#turn++ % ready.length]
    if (pod) return { pod: pod.metadata.name, port: portOf(pod, route?.port ?? this.#options.port) }
    throw notFound(
      `No pod in ${namespace} that matches ${JSON.stringify(route?.labelSelector ?? labelSelector)} is ready.`,
    )
  }

  async close(): Promise<void> {
    await Promise.all([this.#named.close(), this.#selected?.pods.close()])
  }

  #pod(): Pod {
    const { namespace, name } = this.#options
    const [pod] = this.#named.list() as Pod[]
    if (!pod) throw notFound(`There is no pod ${namespace}/${name}.`)
    return pod
  }

  #route(): { labelSelector: string; port: number | string } {
    const { namespace, service, port } = this.#options
    const [{ spec } = {}] = this.#named.list() as Service[]
    const what = `Service ${namespace}/${service}`
    if (!spec) throw notFound(`There is no ${what}.`)
    const labelSelector = Object.entries(spec.selector ?? {})
      .map(pair => pair.join('='))
      .join(',')
    if (!labelSelector) throw invalidOption(`${what} has no selector, so it has no pods to forward to.`)
    const ports = (spec.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP')
    const found = ports.find(each => each.port === port || each.name === port)
    if (found) return { labelSelector, port: found.targetPort || found.port }
    throw invalidOption(
      `${what} has no TCP port ${JSON.stringify(port)}. It has: ${ports.map(each => each.port).join(', ') || 'none'}.`,
    )
  }

  /** A Service's selector may change. */
  async #podsOf(labelSelector: string): Promise<Informer<unknown>> {
    const old = this.#selected
    if (old?.labelSelector !== labelSelector || old.pods.status.phase === 'stopped') {
      void old?.pods.close()
      this.#selected = { labelSelector, pods: this.#inform('pods', { labelSelector, fields: podFields }) }
    }
    const { pods } = this.#selected!
    await pods.synced
    return pods
  }

  #inform(
    resource: string,
    selection: { name?: string; labelSelector?: string; fields?: string[] },
  ): Informer<unknown> {
    const { namespace, clock, onError } = this.#options
    const report = (error: VigilError): unknown => error.fatal || onError?.(error)
    return this.#client.informer(`/api/v1/${resource}`, { ...selection, namespace, clock, onError: report })
  }
}

function isReady({ metadata, status }: Pod): boolean {
  return (
    !metadata.deletionTimestamp &&
    !!status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')
  )
}

function portOf({ metadata, spec }: Pod, port: number | string): number {
  if (typeof port === 'number') return port
  const ports = [spec?.containers, spec?.initContainers].flatMap(list => list ?? []).flatMap(each => each.ports ?? [])
  const found = ports.find(({ name }) => name === port)
  if (found) return found.containerPort
  throw invalidOption(`Pod ${metadata.name} has no port named ${JSON.stringify(port)}. Give its number.`)
}

const notFound = (message: string): VigilError => new VigilError('VIGIL_NOT_FOUND', message)
