import type { Clock } from '../../api/clock.js'
import { VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import type { ConnectionObserver, ReadTarget, StoreSample } from '../../api/transport.js'
import {
  type Answer,
  askReadiness,
  askStore,
  type CheckChannel,
  checkTimeoutMs,
  type CheckWait,
} from './check-requests.js'

/** A request that has an observer, and the two ways to make it leave its connection. */
export interface ObservedRequest {
  readonly observer: ConnectionObserver
  /** The request's own, which may hold its credential. */
  readonly headers?: ReadTarget['headers']
  fail(error: VigilError): void
  drain(): void
}

export interface CheckOptions {
  readonly clock: Clock
  /** Names the server in errors. */
  readonly server: string
  readonly channel: CheckChannel
  /** Called when `trouble` may have changed. */
  onChange(check: ConnectionCheck): void
}

/** Why requests should leave: the server as a whole fails, it is shutting down, or the reads of some resource fail. */
export type Trouble = 'failing' | 'shutdown' | 'resource'

/** What another connection made of the checks that this one fails. */
export interface Trial {
  readonly passed: boolean
  /** The one resource that was tried, if the trouble is no wider. */
  readonly resource?: string
  readonly retryAfterMs?: number
}

interface Member {
  readonly request: ObservedRequest
  readonly target: ReadTarget | undefined
  readonly resource: string | undefined
  /** A read was refused while it was here, so none is made with its target again. */
  refused: boolean
  drained: boolean
}

interface Resource {
  readonly name: string
  readonly members: Set<Member>
  /** When its last member left. It keeps its turn for a while, since watches come back. */
  leftAt: number
  off?: boolean
  sample?: StoreSample
  failure?: VigilError
}

type Miss = Extract<Answer, { kind: 'miss' }>

export const checkPeriodMs = 5000
const dialledPeriodMs = 15_000
// Long enough for a verdict, where every request fails at once and none is open when a check is due.
const lingerMs = 15_000
// For a server that has just answered something else. It keeps the move from a lagging cache within 15 s.
const secondReadMs = 1500
const maxSpreadMs = 1000
const spreadMsPerRequest = 50

// Kept apart from any one check, since a request may be sent again on another connection.
const lastVerdicts = /* @__PURE__ */ new WeakMap<ConnectionObserver, 'passing' | 'failing' | 'off'>()

/**
 * Checks one connection end to end while it has observed requests, at a cost that does not grow with them.
 * It alternates `/readyz` with a consistent read, which takes their resources in turn.
 */
export class ConnectionCheck {
  readonly #options: CheckOptions
  readonly #clock: Clock
  readonly #closing = new AbortController()
  readonly #wait: CheckWait
  readonly #members = new Map<ObservedRequest, Member>()
  /** In the order of their turns. */
  readonly #resources = new Map<string, Resource>()
  #headers: ReadTarget['headers']
  #failure: VigilError | undefined
  #shuttingDown = false
  #readinessOff = false
  /** Misses of `/readyz` in a row that a read contradicted. */
  #falseAlarms = 0
  #dialsInARow = 0
  #readsNext = true
  #dueAt: number
  #lingerUntil = -Infinity
  #checking = false
  #cancelTimer: (() => void) | undefined

  constructor(options: CheckOptions) {
    this.#options = options
    this.#clock = options.clock
    this.#wait = { clock: options.clock, signal: this.#closing.signal, timeoutMs: checkTimeoutMs }
    this.#dueAt = options.clock.now() + checkPeriodMs
  }

  get inUse(): boolean {
    return this.#members.size > 0 || this.#clock.now() < this.#lingerUntil
  }

  /** Whether new requests had better go elsewhere. */
  get unwell(): boolean {
    return this.#failure !== undefined || this.#shuttingDown || this.#failingResources().length > 0
  }

  get trouble(): Trouble | undefined {
    if (!this.inUse) return undefined
    if (this.#failure) return 'failing'
    if (this.#shuttingDown && [...this.#members.values()].some(member => !member.drained)) return 'shutdown'
    return this.#failingResources().length > 0 ? 'resource' : undefined
  }

  /** Call when the request is sent. Its observer is told at once of the latest sample, and of any bad verdict. */
  add(request: ObservedRequest): void {
    const { observer, headers } = request
    const given = observer.target
    const target = given && headers && !given.headers ? { ...given, headers } : given
    const resource = target?.path.replace(/\/namespaces\/[^/]+(?=\/[^/])/, '')
    this.#admit({ request, target, resource, refused: false, drained: false })
  }

  /** `served` is false if the request got no answer, or a 5xx. */
  remove(request: ObservedRequest, served = true): void {
    const member = this.#members.get(request)
    if (!member) return
    this.#members.delete(request)
    const resource = this.#resourceOf(member)
    resource?.members.delete(member)
    if (resource) resource.leftAt = this.#clock.now()
    if (!served) this.#lingerUntil = this.#clock.now() + lingerMs
    this.#schedule()
  }

  /**
   * For a connection that takes no more requests. Returns false if it is failing: the verdict then stands,
   * since an answer from the same address may come from another replica.
   */
  handOver(successor: () => ConnectionCheck): boolean {
    if (this.#failure) {
      this.#dueAt = Infinity
      this.#schedule()
      return false
    }
    if (this.#members.size > 0) {
      const check = successor()
      if (!check.inUse) [check.#dueAt, check.#readsNext] = [this.#dueAt, this.#readsNext]
      for (const resource of this.#resources.values()) {
        if (!check.#resources.has(resource.name))
          check.#resources.set(resource.name, { ...resource, members: new Set() })
      }
      for (const member of this.#members.values()) check.#admit(member)
    }
    this.close()
    return true
  }

  /** Puts to another connection what this one fails. */
  async tryOn(channel: CheckChannel, timeoutMs: number): Promise<Trial> {
    const wait = { ...this.#wait, timeoutMs }
    const isLocal = this.trouble === 'resource'
    const failing = this.#failingResources()
    const resource = isLocal ? failing[Math.floor(this.#clock.random() * failing.length)] : this.#witness()
    const target = resource && targetOf(resource)
    let answer: Answer = target ? await askStore(channel, target, wait) : { kind: 'refused' }
    if (isClear(answer) && !this.#readinessOff) answer = await askReadiness(channel, this.#headers, wait)
    const retryAfterMs = answer.kind === 'inconclusive' ? answer.retryAfterMs : undefined
    return { passed: isClear(answer), resource: isLocal ? resource?.name : undefined, retryAfterMs }
  }

  /**
   * Sends the troubled requests, or those of one resource, on their way to a better connection, and starts afresh.
   * The rest are asked to follow, since a replica's caches lag together and their own turns may be far off.
   */
  evacuate(only?: string): void {
    const leaving: [ObservedRequest, VigilError][] = []
    for (const member of this.#members.values()) {
      const failure = only === undefined || member.resource === only ? this.#failureOf(member) : undefined
      if (failure) leaving.push([member.request, failure])
      else if ((this.#shuttingDown || only !== undefined) && !member.drained) {
        member.drained = true
        member.request.drain()
      }
    }
    const spreadMs = Math.min(maxSpreadMs, leaving.length * spreadMsPerRequest)
    for (const [request, failure] of leaving) {
      this.remove(request)
      this.#clock.setTimer(() => request.fail(failure), spreadMs * this.#clock.random())
    }
    for (const resource of this.#resources.values()) {
      if (resource.members.size === 0) this.#resources.delete(resource.name)
    }
    if (only === undefined) {
      this.#failure = undefined
      this.#shuttingDown = false
      this.#lingerUntil = -Infinity
    }
    this.#schedule()
    this.#options.onChange(this)
  }

  close(): void {
    this.#closing.abort()
    this.#members.clear()
    this.#resources.clear()
    this.#lingerUntil = -Infinity
    this.#schedule()
    this.#options.onChange(this)
  }

  #admit(member: Member): void {
    const { request, resource: name } = member
    this.#members.set(request, member)
    this.#headers = member.target?.headers ?? request.headers
    if (name !== undefined) {
      const resource = this.#resources.get(name) ?? { name, members: new Set(), leftAt: 0 }
      // It had no place in the cycle that the others were told.
      if (!takesTurns(resource)) this.#resources.delete(name)
      this.#resources.set(name, resource)
      resource.members.add(member)
      if (resource.sample) request.observer.onSample?.(resource.sample, this.#cycleMs)
    }
    // `passing` waits for a check that has passed.
    if (this.#failureOf(member) ?? this.#resourceOf(member)?.off) this.#tell(member)
    if (!this.#cancelTimer) this.#schedule()
    if (this.unwell) this.#options.onChange(this)
  }

  get #periodMs(): number {
    return this.#dialsInARow >= 2 ? dialledPeriodMs : checkPeriodMs
  }

  get #cycleMs(): number {
    const turns = [...this.#resources.values()].filter(takesTurns).length
    return Math.max(turns, 1) * (this.#readinessOff ? 1 : 2) * this.#periodMs
  }

  #schedule(): void {
    const isWanted = this.inUse && !this.#checking && this.#dueAt < Infinity
    if (isWanted && this.#cancelTimer) return
    this.#cancelTimer?.()
    this.#cancelTimer = undefined
    if (isWanted)
      this.#cancelTimer = this.#clock.setTimer(() => void this.#check(), Math.max(0, this.#dueAt - this.#clock.now()))
  }

  async #check(): Promise<void> {
    this.#cancelTimer = undefined
    if (!this.inUse) return
    const startedAt = this.#clock.now()
    const periodMs = this.#periodMs
    for (const { name, members, leftAt } of this.#resources.values()) {
      if (members.size === 0 && startedAt - leftAt > checkPeriodMs) this.#resources.delete(name)
    }
    const resource = this.#readsNext || this.#readinessOff ? [...this.#resources.values()].find(targetOf) : undefined
    this.#readsNext = !resource
    this.#checking = true
    await (resource ? this.#checkResource(resource) : this.#checkServer())
    this.#checking = false
    this.#dueAt = Math.max(this.#dueAt, startedAt + this.#periodMs)
    if (this.#periodMs !== periodMs) for (const each of this.#resources.values()) this.#share(each)
    this.#schedule()
  }

  async #checkServer(): Promise<void> {
    const first = await this.#askServer()
    if (first.kind !== 'miss' || this.#failure) return
    // A read is the better evidence: a gateway may fail /readyz and serve all else.
    const witness = this.#witness()
    let second = witness && (await this.#read(witness))
    if (second?.kind === 'pass' && ++this.#falseAlarms >= 2) this.#readinessOff = true
    if (!second || second.kind === 'refused') second = await this.#askServer()
    if (second.kind === 'miss') this.#fail(first)
  }

  async #checkResource(resource: Resource): Promise<void> {
    // A miss that is expected must not hide a new fault of the whole server.
    if (resource.failure) await this.#checkServer()
    const first = await this.#read(resource)
    if (first.kind !== 'miss' || this.#failure || resource.failure) return
    // Some other question tells a failing server from a failing resource.
    const witness = this.#readinessOff ? this.#witness(resource) : undefined
    const other = await (witness ? this.#read(witness) : this.#askServer())
    if (other.kind === 'miss') return this.#fail(first)
    if (other.kind === 'inconclusive' || (await this.#read(resource, secondReadMs)).kind !== 'miss') return
    this.#fail(first, other.kind === 'refused' && !this.#witness(resource) ? undefined : resource)
  }

  async #askServer(): Promise<Answer> {
    if (this.#readinessOff) return { kind: 'refused' }
    const answer = await askReadiness(this.#options.channel, this.#headers, this.#wait)
    if (answer.kind === 'refused') this.#readinessOff = true
    if (answer.kind === 'pass') this.#falseAlarms = 0
    if (answer.kind === 'pass' || answer.kind === 'shutdown') this.#shuttingDown = answer.kind === 'shutdown'
    this.#note(answer)
    return answer
  }

  async #read(resource: Resource, timeoutMs = checkTimeoutMs): Promise<Answer> {
    const target = targetOf(resource)
    if (!target) return { kind: 'inconclusive' }
    if (this.#resources.delete(resource.name)) this.#resources.set(resource.name, resource)
    let answer = await askStore(this.#options.channel, target, { ...this.#wait, timeoutMs })
    if (answer.kind === 'pass' && !answer.sample) answer = await askStore(this.#options.channel, target, this.#wait)
    if (answer.kind === 'pass' || answer.kind === 'refused') {
      resource.failure = undefined
      resource.off = answer.kind === 'refused'
    }
    if (answer.kind === 'refused') {
      resource.sample = undefined
      for (const member of resource.members) member.refused = true
    }
    this.#note(answer)
    if (answer.kind === 'pass' && answer.sample) {
      resource.sample = answer.sample
      this.#share(resource)
    }
    return answer
  }

  #note(answer: Answer): void {
    const { channel } = this.#options
    if (answer.kind === 'miss') return
    if (answer.kind === 'inconclusive') {
      const waitMs = Math.min(answer.retryAfterMs ?? 0, (channel.limits ?? defaultLimits).maxRetryAfterMs)
      this.#dueAt = Math.max(this.#dueAt, this.#clock.now() + waitMs)
      return
    }
    this.#dialsInARow = channel.needsDial?.() ? this.#dialsInARow + 1 : 0
    // With nothing left to ask, a failure could never be lifted.
    const isMute = this.#readinessOff && !this.#witness()
    if (answer.kind !== 'refused' || isMute) this.#failure = undefined
    this.#announce()
  }

  #fail({ reason, cause }: Miss, resource?: Resource): void {
    const advice = `Check ${resource ? 'the service or the watch cache behind that resource' : 'that replica, its etcd and any gateway before it'}.`
    const message = `${this.#options.server} is not serving current data: ${reason}. ${advice}`
    const failure = new VigilError('VIGIL_STALE', message, { cause })
    if (resource) resource.failure = failure
    else this.#failure = failure
    this.#announce()
  }

  #announce(): void {
    for (const member of this.#members.values()) this.#tell(member)
    this.#options.onChange(this)
  }

  #tell(member: Member): void {
    const failure = this.#failureOf(member)
    const verdict = failure ? 'failing' : this.#resourceOf(member)?.off ? 'off' : 'passing'
    const { observer } = member.request
    if (verdict === (lastVerdicts.get(observer) ?? 'passing')) return
    lastVerdicts.set(observer, verdict)
    observer.onVerdict?.(verdict, failure)
  }

  #share({ sample, members }: Resource): void {
    const cycleMs = this.#cycleMs
    if (sample) for (const { request } of members) request.observer.onSample?.(sample, cycleMs)
  }

  #failureOf(member: Member): VigilError | undefined {
    return this.#failure ?? this.#resourceOf(member)?.failure
  }

  #resourceOf({ resource }: Member): Resource | undefined {
    return resource === undefined ? undefined : this.#resources.get(resource)
  }

  #failingResources(): Resource[] {
    return [...this.#resources.values()].filter(({ failure, members }) => failure && members.size > 0)
  }

  /** A resource whose read speaks for the server as a whole. */
  #witness(except?: Resource): Resource | undefined {
    return [...this.#resources.values()].find(each => each !== except && !each.failure && targetOf(each))
  }
}

/** That of the latest member, whose credential is the freshest. */
function targetOf({ members }: Resource): ReadTarget | undefined {
  return [...members].findLast(member => !member.refused)?.target
}

function takesTurns(resource: Resource): boolean {
  return !resource.off || targetOf(resource) !== undefined
}

/** A refusal counts, since it comes from a server that is up. */
function isClear({ kind }: Answer): boolean {
  return kind === 'pass' || kind === 'refused'
}
