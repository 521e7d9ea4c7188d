import type { Clock } from '../api/clock.js'
import type { Identity } from '../api/connection.js'
import { closedError, VigilError } from '../api/errors.js'
import type { Limits } from '../api/limits.js'
import type { RawResponse, TransportRequest } from '../api/transport.js'
import { type Replacement, ReplacementSearch } from './checks/replacement-search.js'
import type { CheckChannel } from './checks/requests.js'
import { ConnectionCheck, type Member } from './checks/runner.js'
import type { Connection, ConnectionOwner } from './connection.js'
import { type Address, type Dialer, keyOf } from './dial/dialer.js'
import { sameClientCertificate } from './dial/tls.js'
import { Pool } from './pool.js'
import type { Exchange } from './portable/exchange.js'
import type { Outgoing } from './portable/request.js'
import { backgroundClock } from './timers.js'

/** Hands one attempt at a request to a connection. */
export type Dispatch = (request: Outgoing, exchange: Exchange) => void

/** The part of the transport that adds credentials. */
export interface Sender {
  readonly limits: Readonly<Limits>
  prepare(): Promise<unknown>
  send(request: TransportRequest, dispatch: Dispatch): Promise<RawResponse>
}

/** What is kept for an address that has requests on connections which cannot carry a check. */
interface Site {
  readonly address: Address
  /** Connections for checks alone. */
  readonly pool: Pool
  check?: ConnectionCheck
  /** The quickest dial seen. */
  dialMs: number
}

/** A pool that checks the connections under observed requests, and moves those requests off a connection that fails. */
export class CheckedPool extends Pool implements ConnectionOwner {
  readonly #dialer: Dialer
  readonly #clock: Clock
  readonly #sender: Sender
  readonly #search: ReplacementSearch
  readonly #checks = new Map<Connection, ConnectionCheck>()
  readonly #sites = new Map<string, Site>()
  readonly #observed = new Map<Exchange, Member>()
  /** Gives up the replacement that is being dialled or tried. */
  #abandon: (() => void) | undefined
  /** The latest replacement. Behind a balancer, it alone is known to be sound. */
  #preferred: Connection | undefined

  constructor(dialer: Dialer, clock: Clock, sender: Sender) {
    super(dialer, clock)
    this.#dialer = dialer
    this.#clock = backgroundClock(clock)
    this.#sender = sender
    this.#search = new ReplacementSearch(this.#clock, sender.limits.maxRetryAfterMs, () => this.#dialReplacement())
  }

  override present(identity: Identity): void {
    super.present(identity)
    for (const { pool } of this.#sites.values()) pool.present(identity)
  }

  override close(): void {
    super.close()
    this.#abandon?.()
    for (const site of this.#sites.values()) this.#dropSite(site)
  }

  released(connection: Connection, exchange: Exchange): void {
    const request = this.#observed.get(exchange)
    if (!request) return
    this.#observed.delete(exchange)
    const served = exchange.status !== undefined && exchange.status < 500
    this.#checkOf(connection)?.remove(request, served)
  }

  draining(connection: Connection): void {
    if (this.#checks.get(connection)?.handOver(() => this.#siteCheck(connection))) this.#checks.delete(connection)
  }

  override closed(connection: Connection, failure: VigilError | undefined): void {
    super.closed(connection, failure)
    if (this.#preferred === connection) this.#preferred = undefined
    this.#checks.get(connection)?.close()
    this.#checks.delete(connection)
  }

  protected override choose(): Connection | undefined {
    let unwell: Connection | undefined
    if (this.#preferred?.hasRoom && !this.#checkOf(this.#preferred)?.unwell) return this.#preferred
    for (const connection of this.connections) {
      if (!connection.hasRoom) continue
      if (!this.#checkOf(connection)?.unwell) return connection
      unwell ??= connection
    }
    return unwell
  }

  protected override carry(connection: Connection, request: Outgoing, exchange: Exchange): void {
    const { observer, headers } = request.observed ?? {}
    exchange.request = given => this.#sender.send(given, this.#dispatchTo(connection, 1))
    super.carry(connection, request, exchange)
    if (!observer || exchange.finished) return
    const fail = (error: VigilError): void => exchange.finish(error)
    // By the path as it is sent, since a wrapper may have changed it.
    const resource = observer.target && request.target.replace(/\?.*/s, '').replace(/\/namespaces\/[^/]+(?=\/[^/])/, '')
    const observed = { observer: { headers, ...observer }, resource, fail, drain: () => exchange.drain() }
    this.#observed.set(exchange, observed)
    ;(connection.protocol === 'h2' ? this.#sessionCheck(connection) : this.#siteCheck(connection)).add(observed)
  }

  #checkOf(connection: Connection): ConnectionCheck | undefined {
    if (connection.protocol === 'h2' && !connection.draining) return this.#checks.get(connection)
    return this.#checks.get(connection) ?? this.#sites.get(keyOf(connection.stack))?.check
  }

  #sessionCheck(connection: Connection): ConnectionCheck {
    const check = this.#checks.get(connection) ?? this.#createCheck(connection.stack, this.#channelTo(connection))
    this.#checks.set(connection, check)
    return check
  }

  #siteCheck(connection: Connection): ConnectionCheck {
    const site = this.#siteOf(connection)
    const isOpen = (): boolean => site.pool.status.sessions.some(({ draining }) => !draining)
    const shared = (): Connection | undefined => this.#sessionTo(site.address)
    return (site.check ??= this.#createCheck(site.address, {
      ...this.#channel((request, exchange) => this.#sendToSite(site, request, exchange)),
      delayMs: () => shared()?.delayMs ?? (isOpen() ? site.dialMs / 2 : site.dialMs * 1.5),
      needsDial: () => !isOpen() && !shared(),
    }))
  }

  #createCheck(address: Address, channel: CheckChannel): ConnectionCheck {
    let wasTroubled = false
    const onChange = (check: ConnectionCheck): void => {
      if (check.trouble && !wasTroubled) this.#dialer.suspect(address)
      wasTroubled = check.trouble !== undefined
      this.#search.review(check)
    }
    return new ConnectionCheck({ clock: this.#clock, server: address.route.server, channel, onChange })
  }

  #channel(dispatch: Dispatch): CheckChannel {
    const sender = this.#sender
    return { limits: sender.limits, prepare: () => sender.prepare(), request: given => sender.send(given, dispatch) }
  }

  #channelTo(connection: Connection): CheckChannel {
    return { ...this.#channel(this.#dispatchTo(connection, 0)), delayMs: () => connection.delayMs }
  }

  /** On this connection if that leaves `spare` streams free, and otherwise to its address. */
  #dispatchTo(connection: Connection, spare: number): Dispatch {
    return (request, exchange) => {
      if (exchange.finished) return
      if (connection.takesBackground(spare)) connection.send({ ...request, background: true }, exchange)
      else this.#sendToSite(this.#siteOf(connection), request, exchange)
    }
  }

  #sendToSite(site: Site, request: Outgoing, exchange: Exchange): void {
    if (exchange.finished) return
    ;(this.#sessionTo(site.address) ?? site.pool).send({ ...request, background: true }, exchange)
  }

  #sessionTo(address: Address): Connection | undefined {
    return this.#connectionsTo(address).find(each => each.protocol === 'h2' && each.hasRoom && each.takesBackground(1))
  }

  #connectionsTo(address: Address): Connection[] {
    return [...this.connections].filter(
      ({ stack }) => stack.address === address.address && stack.route === address.route,
    )
  }

  #siteOf({ stack: { route, address }, dialMs }: Connection): Site {
    const key = keyOf({ route, address })
    let site = this.#sites.get(key)
    if (!site) {
      for (const other of this.#sites.values()) {
        if (!other.check?.inUse && this.#connectionsTo(other.address).length === 0) this.#dropSite(other)
      }
      const pool = new Pool(this.#dialer.forChecksOf({ route, address }), this.#clock)
      pool.present(this.identity)
      this.#sites.set(key, (site = { address: { route, address }, pool, dialMs }))
    }
    site.dialMs = Math.min(site.dialMs, dialMs)
    return site
  }

  #dropSite(site: Site): void {
    this.#sites.delete(keyOf(site.address))
    site.check?.close()
    site.pool.close()
  }

  #dialReplacement(): Promise<Replacement | undefined> {
    return new Promise(resolve => {
      const { identity } = this
      const done = (outcome?: Connection | VigilError): void =>
        resolve(outcome && !(outcome instanceof VigilError) ? this.#putOnTrial(outcome, identity) : undefined)
      const cancel = this.#dialer.dial(identity, done, { background: true })
      this.#abandon = () => (cancel(), done())
    })
  }

  #putOnTrial(connection: Connection, identity: Identity): Replacement {
    const discard = (): void => connection.close(closedError('connection'))
    this.#abandon = discard
    return {
      channel: this.#channelTo(connection),
      reject: isSuspect => {
        if (isSuspect) this.#dialer.suspect(connection.stack)
        discard()
      },
      accept: check => {
        this.#abandon = undefined
        const followers = this.#retireFor(check, connection)
        if (connection.hasRoom && sameClientCertificate(identity, this.identity))
          this.adopt((this.#preferred = connection))
        else discard()
        return followers
      },
    }
  }

  /** Retires what a check is about, and returns the other checks that the replacement answers for. */
  #retireFor(check: ConnectionCheck, replacement: Connection): ConnectionCheck[] {
    const followers: ConnectionCheck[] = []
    const isWide = check.trouble !== 'resource'
    // New dials go to the replacement's address. If that is their own, it is a balancer's, and each needs a trial.
    const retire = (other: ConnectionCheck | undefined, address: Address): boolean => {
      const follows = isWide && other?.trouble === check.trouble && keyOf(address) !== keyOf(replacement.stack)
      if (!other || (other !== check && !follows)) return false
      if (other !== check) followers.push(other)
      this.#dialer.suspect(address)
      for (const connection of this.#connectionsTo(address)) if (connection.idle) connection.close()
      return true
    }
    for (const [connection, other] of [...this.#checks]) if (retire(other, connection.stack)) connection.retire()
    for (const site of this.#sites.values()) {
      if (!retire(site.check, site.address)) continue
      site.pool.drain()
      for (const connection of this.#connectionsTo(site.address)) if (connection.protocol !== 'h2') connection.retire()
    }
    return followers
  }
}
