import type { WebSocket } from 'ws'
import type { Exchange } from '../exchange.js'
import { notImplemented, Refusal } from '../refusal.js'
import type { Store } from '../storage/store.js'
import { Container, type Pod, type Reader } from './container.js'
import { serveLog } from './logs.js'
import { accept, sendStatus, servePort, serveProcess, v5 } from './sockets.js'
import type { ExecHandler, PortForwardHandler } from './types.js'

const subresources = ['log', 'exec', 'attach', 'portforward']

/** The one node behind every pod: what its containers have written, and the streams that are open to it. */
export class Kubelet {
  isDown = false
  onExec: ExecHandler | undefined
  onPortForward: PortForwardHandler | undefined
  readonly #store: Store
  /** By the pod's uid, and then by name. */
  readonly #pods = new Map<string, { metadata: Pod['metadata']; containers: Map<string, Container> }>()
  readonly #logs = new Map<Exchange, Reader>()
  readonly #sockets = new Set<WebSocket>()

  constructor(store: Store) {
    this.#store = store
    const { onChange } = store
    store.onChange = collection => {
      onChange(collection)
      if (collection.resource.kind === 'Pod') this.#dropDeleted()
    }
  }

  static serves({ apiVersion, request, subresource = '' }: Exchange): boolean {
    return apiVersion === 'v1' && request.resource === 'pods' && subresources.includes(subresource)
  }

  container(podName: string, name: string | undefined, namespace: string | undefined): Container {
    const { metadata, spec } = this.#pod(podName, namespace)
    const regular = spec?.containers?.map(each => each.name) ?? []
    name ??= regular.length === 1 ? regular[0] : undefined
    if (!name)
      throw new Refusal(
        400,
        `a container name must be specified for pod ${podName}, choose one of: [${regular.join(' ')}]`,
      )
    if (!regular.includes(name) && !spec?.initContainers?.some(each => each.name === name)) {
      throw new Refusal(400, `container ${name} is not valid for pod ${podName}`)
    }
    if (!this.#pods.has(metadata.uid)) this.#pods.set(metadata.uid, { metadata, containers: new Map() })
    const { containers } = this.#pods.get(metadata.uid)!
    if (!containers.has(name)) containers.set(name, new Container(this.#store, metadata, name))
    return containers.get(name)!
  }

  async serve(exchange: Exchange): Promise<void> {
    const { name: pod = '', subresource, request } = exchange
    const { onExec, onPortForward } = this
    this.#pod(pod, request.namespace)
    if (this.isDown) throw new Refusal(500, 'error dialing backend: connection refused')
    if (subresource === 'portforward') {
      if (!onPortForward) throw notImplemented('port-forward until onPortForward() is called')
      return servePort(await this.#accept(exchange), exchange, onPortForward)
    }
    const container = this.container(pod, request.query.container, request.namespace)
    if (subresource === 'log') {
      const reader = serveLog(exchange, container, `container "${container.name}" in pod "${pod}"`)
      if (!reader) return
      this.#logs.set(exchange, reader)
      return void exchange.response.once('close', () => this.#logs.delete(exchange))
    }
    if (!container.isRunning) throw new Refusal(500, `container not found ("${container.name}")`)
    if (!onExec) throw notImplemented(`${subresource} until onExec() is called`)
    await serveProcess(await this.#accept(exchange), exchange, container.name, onExec)
  }

  /** The kubelet writes its errors into the body, with no timestamp. */
  endLogs(message = ''): void {
    for (const [{ response }, reader] of this.#logs) {
      if (!response.writableEnded && message) response.write(message)
      reader.end()
    }
  }

  /** What a client sees when a real one goes: logs end in good order, and on v5 a command succeeds. */
  dropStreams(): void {
    this.endLogs()
    for (const webSocket of this.#sockets) {
      if (webSocket.protocol === v5) sendStatus(webSocket)
      else webSocket.terminate()
    }
  }

  async #accept(exchange: Exchange): Promise<WebSocket> {
    const webSocket = await accept(exchange)
    this.#sockets.add(webSocket)
    return webSocket.once('close', () => this.#sockets.delete(webSocket))
  }

  #pod(name: string, namespace: string | undefined): Pod {
    return this.#store.get(this.#store.collection('pods'), name, namespace) as unknown as Pod
  }

  #dropDeleted(): void {
    const pods = this.#store.collection('pods')
    for (const [uid, { metadata, containers }] of this.#pods) {
      if (this.#store.find(pods, metadata.name, metadata.namespace)?.metadata.uid === uid) continue
      this.#pods.delete(uid)
      for (const container of containers.values()) container.endReaders()
    }
  }
}
