import { type Clock, systemClock } from '../api/clock.js'
import { asNetworkError, closedError, invalidOption, VigilError } from '../api/errors.js'
import { iteratorOver } from '../api/iteration.js'
import { defaultLimits } from '../api/limits.js'
import { onAbort } from '../api/signals.js'
import type { ClusterIdentity } from '../api/transport.js'
import type { Informer } from '../cache/types.js'
import type { Client } from '../client/client.js'
import { checkOrigin } from '../watch/events/checkpoint.js'
import { Reporter } from '../watch/status/reporter.js'
import { openLogCheckpoint, type Saved, sealLogCheckpoint } from './checkpoint.js'
import { Follower, type Surroundings } from './follower.js'
import { containersOf, type Lives, livesOf, obstacleOf, type Pod, podFields } from './lives.js'
import { type Checked, checkLogOptions } from './options.js'
import { Outbox } from './outbox.js'
import { LogRequests } from './requests.js'
import { Slots } from './slots.js'
import type { Place } from './state.js'
import { initialState } from './transitions.js'
import type { LogCheckpoint, LogEvent, LogOptions, Logs, LogStatus } from './types.js'

const pods = '/api/v1/pods'
const slowConsumerMs = 5000

/** Follows the logs of one pod, or of all that a selector matches. Each line comes once, or a `GAP` says that it may not. */
export function logs(client: Client, options: LogOptions): Logs {
  return new PodLogs(client, checkLogOptions(options, client?.namespace))
}

/** Keeps a follower for each container of the pods that an informer shows. */
class PodLogs implements Logs {
  readonly #options: Checked
  readonly #clock: Clock
  readonly #informer: Informer<Pod>
  readonly #outbox: Outbox
  readonly #reporter: Reporter
  readonly #around: Surroundings
  readonly #obstructed = new WeakSet<Follower>()
  /** By the pod's uid, and then by the container's name. */
  readonly #followers = new Map<string, Map<string, Follower>>()
  readonly #unfinished = new Set<Follower>()
  readonly #startedAt: number
  readonly #unsubscribe: (() => void) | undefined
  #cluster: ClusterIdentity | null
  #phase: LogStatus['phase'] = 'starting'
  #lastError: LogStatus['lastError'] = null
  #iterated = false

  constructor(client: Client, options: Checked) {
    const { selection, resumeFrom, clock = systemClock, maxLineLength, maxStreams } = (this.#options = options)
    const { transport } = client
    const saved = resumeFrom ? openLogCheckpoint(resumeFrom, selection) : []
    this.#cluster = resumeFrom?.cluster ?? null
    this.#clock = clock
    this.#startedAt = clock.wallTime()
    this.#outbox = new Outbox(saved)
    this.#reporter = new Reporter(options.onError, transport.host, clock, () =>
      this.#phase === 'stopped' ? 'stopped' : 'watching',
    )
    const crowded = `More than maxStreams (${maxStreams}) containers are to be read, so some wait. Raise it, or narrow the selector.`
    this.#around = {
      clock,
      maxLineLength,
      maxRetryAfterMs: (transport.limits ?? defaultLimits).maxRetryAfterMs,
      requests: new LogRequests(transport, clock, maxLineLength),
      slots: new Slots(maxStreams, () => options.follow && this.#report(new VigilError('VIGIL_LIMIT', crowded))),
      checkPod: ({ pod: name, namespace }, signal) => this.#informer.seen({ name, namespace }, { signal }),
      deliver: ({ uid }, deliveries) => this.#outbox.post(uid, deliveries, clock.wallTime()),
      report: error => this.#report(error),
      fail: error => this.#stop(error),
      moved: follower => this.#moved(follower),
    }
    this.#informer = client.informer(pods, {
      namespace: selection.namespace || undefined,
      name: selection.name || undefined,
      labelSelector: selection.labelSelector || undefined,
      fields: podFields,
      clock,
      onError: error => error.fatal || this.#report(error),
    }) as unknown as Informer<Pod>
    // A handler is called for every event, where a loop would see nothing of a pod that came and went at once.
    this.#informer.on('*', event => {
      if (this.#phase !== 'following' || event.type === 'SYNCED' || !this.#takes(event.object)) return
      if (event.type === 'DELETED') this.#leave(event.object, event.inferred)
      else this.#update(event.object)
    })
    this.#unsubscribe = onAbort(options.signal, () => void this.close())
    const end = (thrown: unknown = closedError()): void => {
      const error = asNetworkError(thrown)
      if (error.code !== 'VIGIL_CLOSED') this.#stop(error)
      else if (this.#phase !== 'stopped') void this.close()
    }
    this.#run(client, saved).then(() => end(), end)
  }

  get status(): LogStatus {
    const { slots } = this.#around
    const { counts, waitingSince = Infinity } = this.#outbox
    const isOver = this.#phase === 'stopped'
    let since = this.#phase === 'starting' ? this.#startedAt : (this.#informer.status.staleSince ?? Infinity)
    for (const { staleSince } of this.#unfinished) since = Math.min(since, staleSince ?? Infinity)
    if (this.#clock.wallTime() - waitingSince > slowConsumerMs) since = Math.min(since, waitingSince)
    return Object.freeze({
      phase: isOver && !this.#outbox.isOver ? 'following' : this.#phase,
      staleSince: since === Infinity ? null : since,
      streams: isOver ? 0 : slots.held,
      queued: isOver ? 0 : slots.queued,
      lines: counts.LINE,
      gaps: counts.GAP,
      lastError: this.#lastError,
    })
  }

  next(): Promise<IteratorResult<LogEvent, undefined>> {
    if (this.#outbox.isOver) this.#unsubscribe?.()
    return this.#outbox.next()
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<LogEvent> {
    if (this.#iterated)
      throw new VigilError('VIGIL_ALREADY_CONSUMED', 'Logs can be iterated only once. Call logs() again.', {
        phase: 'setup',
      })
    this.#iterated = true
    return iteratorOver(
      () => this.next(),
      () => this.close(),
    )
  }

  checkpoint(event?: LogEvent): LogCheckpoint {
    return sealLogCheckpoint(this.#cluster, this.#options.selection, this.#outbox.saved(event))
  }

  async close(): Promise<void> {
    this.#unsubscribe?.()
    this.#outbox.close()
    this.#stop()
    await this.#informer.close()
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close()
  }

  /** Returns when the informer has been closed, by us or with the client. */
  async #run(client: Client, saved: Saved[]): Promise<void> {
    await this.#informer.synced
    const cluster = (await client.transport.identify?.()) ?? null
    checkOrigin({ cluster: this.#cluster, resource: null }, { cluster, resource: null })
    this.#cluster = cluster
    if (this.#phase === 'starting') this.#begin(saved)
    for await (const event of this.#informer) void event
  }

  #begin(saved: Saved[]): void {
    const { selection, tailLines, resumeFrom } = this.#options
    const present = this.#informer.list()
    if (selection.name) checkNamedPod(present[0], selection, saved.length > 0)
    else if (saved.length === 0) this.#checkContainer(present)
    const byUid = new Map(present.map(pod => [pod.metadata.uid, pod]))
    for (const { uid, place, ...source } of saved) {
      const pod = byUid.get(uid)
      this.#follow(uid, source, pod ? livesOf(pod, source.container) : { pod: 'vanished' }, place)
    }
    // A checkpoint's reader wants all of whatever has appeared since.
    for (const pod of present) this.#update(pod, resumeFrom && saved.length > 0 ? undefined : { tailLines })
    this.#phase = 'following'
    this.#endIfFinished()
  }

  /** A pod that is yet to come may have it, so only a read that ends can refuse the name. */
  #checkContainer(pods: Pod[]): void {
    const { selection, follow } = this.#options
    if (!selection.container) return
    const names = [...new Set(pods.flatMap(containersOf))]
    if (!names[0] || names.includes(selection.container)) return
    const known = names.slice(0, 20).join(', ')
    const error = invalidOption(
      `No selected pod has a container ${JSON.stringify(selection.container)}. They have: ${known}.`,
    )
    if (!follow) throw error
    this.#reporter.report(error)
  }

  #takes({ metadata }: Pod): boolean {
    return this.#followers.has(metadata.uid) || (this.#options.follow && !this.#options.selection.name)
  }

  #update(pod: Pod, start?: { tailLines?: number }, gone?: Lives['pod']): void {
    const { uid, name, namespace } = pod.metadata
    const wanted = this.#options.selection.container
    for (const container of containersOf(pod)) {
      if (wanted && container !== wanted) continue
      const lives = { ...livesOf(pod, container), ...(gone && { pod: gone }) }
      const follower = this.#followers.get(uid)?.get(container)
      if (follower) follower.see(lives)
      else this.#follow(uid, { namespace, pod: name, container }, lives, start)
      if (!gone) this.#reportObstacle(pod, container)
    }
  }

  /** Such a wait may never end, and would look like a quiet log. */
  #reportObstacle(pod: Pod, container: string): void {
    const { uid, name, namespace } = pod.metadata
    const [reason, follower] = [obstacleOf(pod, container), this.#followers.get(uid)?.get(container)]
    if (!reason || !follower || this.#obstructed.has(follower)) return
    this.#obstructed.add(follower)
    const message = `Container ${container} of pod ${namespace}/${name} cannot start: ${reason}. See the pod's events.`
    this.#reporter.report(new VigilError('VIGIL_SERVER', message))
  }

  #leave(pod: Pod, isInferred: boolean): void {
    this.#update(pod, undefined, isInferred ? 'vanished' : 'deleted')
    for (const follower of this.#followers.get(pod.metadata.uid)?.values() ?? []) {
      if (follower.state.step.is === 'done') this.#forget(follower)
    }
  }

  #follow(
    uid: string,
    source: Omit<Saved, 'uid' | 'place'>,
    lives: Lives,
    start?: Place | { tailLines?: number },
  ): void {
    if (this.#phase === 'stopped') return
    const { follow, since } = this.#options
    const follower = new Follower(uid, initialState({ source, follow, since }, lives, start), this.#around)
    this.#followers.set(uid, (this.#followers.get(uid) ?? new Map()).set(source.container, follower))
    this.#unfinished.add(follower)
    follower.see(lives)
  }

  #moved(follower: Follower): void {
    const { step, lives } = follower.state
    if (follower.staleSince === null && ![...this.#unfinished].some(each => each.staleSince !== null))
      this.#reporter.endEpisode()
    if (step.is !== 'done') return
    this.#unfinished.delete(follower)
    if (lives.pod === 'deleted' || lives.pod === 'vanished') this.#forget(follower)
    // A pod's other containers may be about to join.
    queueMicrotask(() => this.#endIfFinished())
  }

  #forget({ uid, state }: Follower): void {
    const { container } = state.settings.source
    const ofPod = this.#followers.get(uid)
    if (!ofPod?.delete(container)) return
    if (ofPod.size === 0) this.#followers.delete(uid)
    this.#outbox.forget(uid, container)
  }

  #endIfFinished(): void {
    const { follow, selection } = this.#options
    if (this.#phase === 'following' && this.#unfinished.size === 0 && (selection.name || !follow)) this.#stop()
  }

  #report(error: VigilError): void {
    this.#lastError = { code: error.code, message: error.message, at: this.#clock.wallTime() }
    this.#reporter.failure(error)
  }

  #stop(error?: VigilError): void {
    if (this.#phase === 'stopped') return
    this.#phase = 'stopped'
    if (error) this.#lastError = { code: error.code, message: error.message, at: this.#clock.wallTime() }
    this.#reporter.endEpisode()
    for (const follower of this.#unfinished) follower.stop()
    this.#outbox.end(error)
    void this.#informer.close()
  }
}

function checkNamedPod(
  pod: Pod | undefined,
  { namespace, name, container }: LogCheckpoint['selection'],
  isResumed: boolean,
): void {
  if (!pod && !isResumed) {
    throw new VigilError('VIGIL_NOT_FOUND', `There is no pod ${namespace}/${name}. Check its name and namespace.`, {
      fatal: true,
    })
  }
  if (pod && container && !containersOf(pod).includes(container)) {
    throw invalidOption(
      `Pod ${namespace}/${name} has no container ${JSON.stringify(container)}. It has: ${containersOf(pod).join(', ')}.`,
    )
  }
}
