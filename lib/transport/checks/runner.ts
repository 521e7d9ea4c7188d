import type { Clock } from '../../api/clock.js'
import { VigilError } from '../../api/errors.js'
import { defaultLimits } from '../../api/limits.js'
import { type CheckVerdict, type ConnectionObserver, readCycleMs, type StoreSample } from '../../api/transport.js'
import { ask, type CheckChannel, type Reply } from './requests.js'
import * as rules from './rules.js'

/** A request that has an observer, and the two ways to make it leave its connection. */
export interface Member {
  readonly observer: ConnectionObserver
  /** The path of its collection over all namespaces, if it is a watch. */
  readonly resource?: string
  fail(error: VigilError): void
  drain(): void
  /** Why a read on its behalf was refused. None is made for it again. */
  refusal?: Reply
  told?: CheckVerdict
  drained?: boolean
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

interface Resource {
  readonly name: string
  /** Those whose reads have not been refused. */
  readonly readers: Set<Member>
  dueAt: number
  /** When its last reader left. It is kept for a while, since watches come back. */
  leftAt: number
  sample?: StoreSample
  failure?: VigilError
}

// Long enough for a verdict, where every request fails at once and none is open when a check is due.
const lingerMs = 15_000
const maxSpreadMs = 1000
const spreadMsPerRequest = 50

/** Runs the checks of one connection while it has observed requests, and tells them what `rules.ts` concludes. */
export class ConnectionCheck {
  readonly #options: CheckOptions
  readonly #clock: Clock
  readonly #closing = new AbortController()
  readonly #members = new Set<Member>()
  readonly #resources = new Map<string, Resource>()
  /** Lends its headers to `/readyz` while no resource can be read. */
  #latest: ConnectionObserver = {}
  #standing: rules.Standing
  #lingerUntil = -Infinity
  #isBusy = false
  #timer: { readonly at: number; cancel(): void } | undefined

  constructor(options: CheckOptions) {
    this.#options = options
    this.#clock = options.clock
    this.#standing = rules.initialStanding(options.clock.now())
  }

  get inUse(): boolean {
    return this.#members.size > 0 || this.#clock.now() < this.#lingerUntil
  }

  /** Whether new requests had better go elsewhere. */
  get unwell(): boolean {
    return (
      this.#standing.failure !== undefined ||
      this.#standing.isShuttingDown ||
      this.#readable().some(({ failure }) => failure)
    )
  }

  get trouble(): Trouble | undefined {
    if (!this.inUse) return undefined
    if (this.#standing.failure) return 'failing'
    if (this.#standing.isShuttingDown && [...this.#members].some(member => !member.drained)) return 'shutdown'
    return this.#readable().some(({ failure }) => failure) ? 'resource' : undefined
  }

  /** Call when the request is sent. Its observer is told at once of the latest sample, and of any bad verdict. */
  add(member: Member): void {
    const { observer, resource: name } = member
    this.#members.add(member)
    this.#latest = observer
    if (name !== undefined && !member.refusal) {
      const dueAt = this.#clock.now() + readCycleMs
      const resource = this.#resources.get(name) ?? { name, readers: new Set(), dueAt, leftAt: 0 }
      this.#resources.set(name, resource)
      resource.readers.add(member)
      if (resource.sample) observer.onSample?.(resource.sample)
      resource.dueAt = Math.min(resource.dueAt, readDueAt(member))
    }
    // `passing` waits for a check that has passed.
    if (this.#failureOf(member)) this.#tell(member)
    this.#schedule()
    if (this.unwell) this.#options.onChange(this)
  }

  /** `served` is false if the request got no answer, or a 5xx. */
  remove(member: Member, served = true): void {
    if (!this.#members.delete(member)) return
    const resource = this.#resources.get(member.resource!)
    if (resource?.readers.delete(member)) resource.leftAt = this.#clock.now()
    if (!served) this.#lingerUntil = this.#clock.now() + lingerMs
    if (!this.inUse) this.#schedule()
  }

  /**
   * For a connection that takes no more requests. Returns false if it is failing: the verdict then stands,
   * since an answer from the same address may come from another replica.
   */
  handOver(successor: () => ConnectionCheck): boolean {
    if (this.#standing.failure) {
      this.#learn({ type: 'throttled', waitMs: Infinity })
      this.#schedule()
      return false
    }
    if (this.#members.size > 0) {
      const check = successor()
      const { readAt, readyzAt, quietUntil, isStrained } = this.#standing
      if (!check.inUse) check.#standing = { ...check.#standing, readAt, readyzAt, quietUntil, isStrained }
      for (const [name, resource] of this.#resources) {
        if (!check.#resources.has(name)) check.#resources.set(name, { ...resource, readers: new Set() })
      }
      for (const member of this.#members) check.add(member)
    }
    this.close()
    return true
  }

  /** Puts to another connection what this one fails. */
  async tryOn(channel: CheckChannel, timeoutMs: number): Promise<Trial> {
    const isLocal = this.trouble === 'resource'
    const failing = this.#readable().filter(({ failure }) => failure)
    const resource = isLocal ? failing[Math.floor(this.#clock.random() * failing.length)] : this.#sound()[0]
    const reader = resource && readerOf(resource)
    let reply: Reply = reader ? await this.#ask({ asks: 'read', timeoutMs }, reader, channel) : { answer: 'pass' }
    // A replica that queues requests is better than one that fails.
    const mayBeQueued = reply.answer === 'slow' && this.#standing.failure && timeoutMs >= rules.checkTimeoutMs
    if ((isClear(reply) || mayBeQueued) && rules.servesReadyz(this.#standing))
      reply = await this.#ask({ asks: 'readyz', timeoutMs }, reader, channel)
    const retryAfterMs = reply.answer === 'busy' ? reply.error?.retryAfterMs : undefined
    return { passed: isClear(reply), resource: isLocal ? resource?.name : undefined, retryAfterMs }
  }

  /**
   * Sends the troubled requests, or those of one resource, on their way to a better connection, and starts afresh.
   * The rest are asked to follow, since a replica's caches lag together and their own reads may be far off.
   */
  evacuate(only?: string): void {
    const leaving: [Member, VigilError][] = []
    for (const member of this.#members) {
      const failure = only === undefined || member.resource === only ? this.#failureOf(member) : undefined
      if (failure) leaving.push([member, failure])
      else if ((this.#standing.isShuttingDown || only !== undefined) && !member.drained) {
        member.drained = true
        member.drain()
      }
    }
    const spreadMs = Math.min(maxSpreadMs, leaving.length * spreadMsPerRequest)
    for (const [member, failure] of leaving) {
      this.remove(member)
      this.#clock.setTimer(() => member.fail(failure), spreadMs * this.#clock.random())
    }
    this.#forgetUnread(Infinity)
    if (only === undefined) {
      this.#standing = { ...this.#standing, failure: undefined, isShuttingDown: false }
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

  #readable(): Resource[] {
    return [...this.#resources.values()].filter(({ readers }) => readers.size > 0)
  }

  /** The resources whose reads speak for the server as a whole, the one that passed last in front. */
  #sound(): Resource[] {
    const sound = this.#readable().filter(({ failure }) => !failure)
    return sound.sort((a, b) => (b.sample?.sentAt ?? 0) - (a.sample?.sentAt ?? 0))
  }

  #forgetUnread(leftBefore: number): void {
    for (const { name, readers, leftAt } of this.#resources.values()) {
      if (readers.size === 0 && leftAt < leftBefore) this.#resources.delete(name)
    }
  }

  #routine(): { check: rules.Check; at: number; resource: Resource | undefined } {
    const [first] = this.#readable().sort((a, b) => (a.dueAt < b.dueAt ? -1 : Number(a.dueAt > b.dueAt)))
    const { check, at } = rules.nextRoutine(this.#standing, first?.dueAt)
    return { check, at, resource: check.is === 'reading' ? first : this.#sound()[0] }
  }

  #schedule(): void {
    const at = this.inUse && !this.#isBusy ? this.#routine().at : Infinity
    if (at === this.#timer?.at) return
    this.#timer?.cancel()
    const inMs = Math.max(0, at - this.#clock.now())
    this.#timer = at < Infinity ? { at, cancel: this.#clock.setTimer(() => void this.#run(), inMs) } : undefined
  }

  async #run(): Promise<void> {
    const now = this.#clock.now()
    this.#timer = undefined
    this.#forgetUnread(now - rules.checkPeriodMs)
    const { check, at, resource } = this.#routine()
    // Timers may fire a moment early.
    if (this.inUse && at < now + 5) {
      this.#learn({ type: 'opened', check })
      this.#isBusy = true
      await this.#check(check, resource)
      for (const member of this.#members) this.#tell(member)
      this.#options.onChange(this)
      this.#isBusy = false
    }
    this.#schedule()
  }

  async #check(check: rules.Check, resource: Resource | undefined): Promise<void> {
    const { channel, server } = this.#options
    const other = this.#sound().find(each => each !== resource)
    const situation = (): rules.Situation => ({
      hasReadyz: rules.servesReadyz(this.#standing),
      resources: resource ? (other ? 2 : 1) : 0,
      failing: this.#standing.failure ? 'server' : resource?.failure && 'resource',
      queuedMsAgo: this.#clock.now() - this.#standing.queuedAt,
    })
    let miss: Reply | undefined
    while (check.is !== 'over') {
      const question = rules.questionOf(check, situation())
      const { asks } = question
      const subject = asks === 'otherRead' ? other : resource
      const reader = subject && readerOf(subject)
      // Its watches have left meanwhile.
      if (!reader && asks !== 'readyz') return
      const reply = await this.#ask(question, reader, channel)
      const { answer, error } = reply
      if (rules.isMiss(answer)) miss ??= reply
      if (asks === 'read' || asks === 'otherRead') this.#noteRead(reply, subject!, reader!)
      const waitMs = Math.min(error?.retryAfterMs ?? 0, (channel.limits ?? defaultLimits).maxRetryAfterMs)
      const [costDial, canRead] = [Boolean(channel.needsDial?.()), this.#sound().length > 0]
      this.#learn(
        answer === 'busy' ? { type: 'throttled', waitMs } : { type: 'answered', asks, answer, costDial, canRead },
      )
      check = rules.nextCheck(check, answer, situation())
    }
    const { finding } = check
    const failure =
      finding === 'serverFails' || finding === 'resourceFails' ? staleError(server, finding, miss!) : undefined
    this.#learn({ type: 'found', finding, failure })
    if (finding !== 'resourceFails') return
    resource!.failure = failure
    resource!.dueAt = this.#clock.now() + rules.readAgainInMs('error', false, true)
  }

  #learn(fact: rules.Fact): void {
    this.#standing = rules.nextStanding(this.#standing, fact, this.#clock.now())
  }

  #ask(question: rules.Question, reader: Member | undefined, channel: CheckChannel): Promise<Reply> {
    return ask(question, reader?.observer ?? this.#latest, channel, {
      clock: this.#clock,
      signal: this.#closing.signal,
    })
  }

  #noteRead(reply: Reply, resource: Resource, reader: Member): void {
    const { answer, sample } = reply
    const againInMs = rules.readAgainInMs(answer, sample !== undefined, resource.failure !== undefined)
    resource.dueAt = (sample?.sentAt ?? this.#clock.now()) + againInMs
    if (isClear(reply)) resource.failure = undefined
    if (answer === 'refused') {
      // Others may have other rights.
      reader.refusal = reply
      resource.readers.delete(reader)
      for (const each of resource.readers) resource.dueAt = Math.min(resource.dueAt, readDueAt(each))
    }
    resource.sample = sample ?? resource.sample
    if (sample) for (const { observer } of resource.readers) observer.onSample?.(sample)
  }

  #failureOf({ resource }: Member): VigilError | undefined {
    return this.#standing.failure ?? this.#resources.get(resource!)?.failure
  }

  #tell(member: Member): void {
    const failure = this.#failureOf(member)
    const verdict = failure ? 'failing' : member.refusal ? 'off' : 'passing'
    if (verdict === member.told) return
    member.told = verdict
    member.observer.onVerdict?.(verdict, failure ?? member.refusal?.error)
  }
}

function staleError(server: string, finding: rules.Finding, { reason, error: cause }: Reply): VigilError {
  const suspect =
    finding === 'serverFails'
      ? 'that replica, its etcd and any gateway before it'
      : 'the service or the watch cache behind that resource'
  return new VigilError('VIGIL_STALE', `${server} is not serving current data: ${reason}. Check ${suspect}.`, { cause })
}

function readDueAt({ observer }: Member): number {
  return observer.readDueAt?.() ?? Infinity
}

/** The watch that needs a read soonest. Of equals the latest, whose credential is the freshest. */
function readerOf({ readers }: Resource): Member | undefined {
  let first: Member | undefined
  let firstDueAt = Infinity
  for (const each of readers) {
    const dueAt = readDueAt(each)
    if (dueAt > firstDueAt) continue
    first = each
    firstDueAt = dueAt
  }
  return first
}

/** A refusal counts, since it comes from a server that is up. */
function isClear({ answer }: Reply): boolean {
  return answer === 'pass' || answer === 'refused'
}
