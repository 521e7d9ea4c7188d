import { lookup as systemLookup } from 'node:dns'
import { isIP, type LookupFunction } from 'node:net'
import type { Identity } from '../../api/connection.js'
import { amend, type VigilError } from '../../api/errors.js'
import type { Connection } from '../connection.js'
import { publishSession } from '../diagnostics.js'
import { backgroundClock } from '../timers.js'
import { handshake, type HandshakeContext } from './handshake.js'
import { SocketStack } from './socket-stack.js'
import { dialError, proxyError, reasonOf, tlsError } from '../portable/network-errors.js'
import { hostOf } from './proxy-choice.js'
import type { Route } from './route.js'
import { createTrust, sameTls, type Trust } from './tls.js'

export interface DialContext extends HandshakeContext {
  readonly routes: readonly Route[]
  readonly verify: boolean
  readonly connectTimeoutMs: number
  readonly lookup: LookupFunction | undefined
}

export type Address = Pick<SocketStack, 'route' | 'address'>

/** What a pool needs of a dialer. */
export type Connector = Pick<Dialer, 'dials' | 'dial' | 'suspect'>

interface DialOptions {
  /** The dial does not keep the process alive. */
  readonly background?: boolean
  /** The one address to try, for checks of it. The outcome changes no address's rank. */
  readonly only?: Address
  readonly upgrade?: boolean
}

const staggerMs = 1000
const maxSuspects = 256
// Longer than from one check to the next.
const keepForChecksMs = { h2: 20_000, 'http/1.1': 20_000 }

/** Makes connections: finds the addresses, tries those that failed last, and races a slow one against the next. */
export class Dialer {
  /** Connections opened or tried so far. */
  dials = 0
  readonly #context: DialContext
  /** Addresses that have failed, the most recent last. */
  #suspects: string[] = []
  #trusted: { identity: Identity; trust: Trust } | undefined

  constructor(context: DialContext) {
    this.#context = context
  }

  suspect(candidate: Address): void {
    this.#absolve(candidate)
    if (this.#suspects.push(keyOf(candidate)) > maxSuspects) this.#suspects.shift()
  }

  forChecksOf(only: Address): Connector {
    return { dials: 0, dial: (identity, done) => this.dial(identity, done, { only, background: true }), suspect() {} }
  }

  forUpgrades(): Connector {
    const suspect = (address: Address): void => this.suspect(address)
    return { dials: 0, dial: (identity, done) => this.dial(identity, done, { upgrade: true }), suspect }
  }

  /** Calls back once, and never in the same tick. The function returned cancels. */
  dial(identity: Identity, done: (outcome: Connection | VigilError) => void, options: DialOptions = {}): () => void {
    const { only, background, upgrade } = options
    const context = only ? { ...this.#context, routes: [only.route], keepIdleMs: keepForChecksMs } : this.#context
    const { routes, connectTimeoutMs } = context
    const clock = background ? backgroundClock(context.clock) : context.clock
    const suspect = (address: Address): unknown => only ?? this.suspect(address)
    const untried: Address[] = []
    const racing = new Set<SocketStack>()
    const failures: VigilError[] = []
    let lookups = routes.length
    let waitedMs = 0
    let retryAtMs = staggerMs
    let retries = 0
    let over = false

    const cancel = (): void => {
      over = true
      cancelDeadline()
      cancelStagger()
      for (const stack of racing) stack.destroy()
    }
    const fail = (): void => {
      cancel()
      // "localhost" may be refused on one address and untrusted on the other: the second says more.
      const error = failures.find(({ code }) => code === 'VIGIL_TLS') ?? failures.at(-1)!
      done(amend(error, { mayHaveApplied: false }))
    }
    const note = (route: Route, error: VigilError, address?: string): void => {
      failures.push(error)
      publishSession(() => ({ event: 'dial-failed', server: route.server, address, error }))
    }
    const attempt = async ({ route, address }: Address): Promise<void> => {
      this.dials++
      const startedAt = clock.now()
      let stack: SocketStack | undefined
      let connection: Connection
      try {
        const trust = this.#trust(identity, route)
        racing.add((stack = new SocketStack(route, address)))
        if (background) stack.keepProcessAlive(false)
        connection = await handshake(stack, trust, { ...context, upgrade })
        connection.dialMs = clock.now() - startedAt
        if (!connection.hasRoom) throw new Error('the server takes no requests on a new connection')
      } catch (error) {
        stack?.destroy()
        if (over) return
        racing.delete(stack!)
        suspect({ route, address })
        note(route, dialError(route.server, error), address)
        return advance()
      }
      if (over) return
      // Those that set out earlier and lost are likely frozen.
      for (const other of racing) {
        if (other === stack) break
        suspect(other)
      }
      if (!only) this.#absolve(stack)
      racing.delete(stack)
      cancel()
      done(connection)
    }
    const advance = (): void => {
      if (over) return
      const next = untried.sort((one, other) => this.#rank(one) - this.#rank(other)).shift()
      if (next) void attempt(next)
      else if (racing.size === 0 && lookups === 0) fail()
    }
    const stagger = (): void => {
      waitedMs += staggerMs
      cancelStagger = clock.setTimer(stagger, staggerMs)
      // A balancer sends tries to a frozen replica until it notices. The waits double, to spare a server that is slow.
      if (untried.length === 0 && racing.size > 0 && waitedMs >= retryAtMs) {
        retryAtMs = 2 * waitedMs
        untried.push([...racing][retries++ % racing.size]!)
      }
      advance()
    }

    let cancelStagger = clock.setTimer(stagger, staggerMs)
    const cancelDeadline = clock.setTimer(() => {
      for (const stack of racing) suspect(stack)
      const [{ route } = { route: routes[0]! }] = racing
      const silence = new Error(`no answer within connectTimeoutMs (${connectTimeoutMs} ms)`)
      note(route, firstHopError(route, silence))
      fail()
    }, connectTimeoutMs)
    for (const route of routes) {
      void (only ? Promise.resolve([only.address]) : this.#resolve(route))
        .then(
          addresses => untried.push(...addresses.map(address => ({ route, address }))),
          (error: unknown) => over || note(route, firstHopError(route, error)),
        )
        .then(() => {
          // Wait for every name, to choose well, but not for long.
          if ((--lookups === 0 || waitedMs > 0) && racing.size === 0) advance()
        })
    }
    return cancel
  }

  #absolve(candidate: Address): void {
    this.#suspects = this.#suspects.filter(key => key !== keyOf(candidate))
  }

  /** Lower goes first: the order given, then the suspects from the longest ago. */
  #rank(candidate: Address): number {
    const { routes } = this.#context
    const suspicion = this.#suspects.indexOf(keyOf(candidate))
    return suspicion < 0 ? routes.indexOf(candidate.route) : routes.length + suspicion
  }

  #trust(identity: Identity, route: Route): Trust {
    try {
      if (!this.#trusted || !sameTls(this.#trusted.identity, identity)) {
        this.#trusted = { identity, trust: createTrust(identity, this.#context.verify) }
      }
      return this.#trusted.trust
    } catch (error) {
      throw tlsError(route.server, error)
    }
  }

  /** The addresses of the first hop, looked up afresh. Behind a proxy, the server's name is the proxy's to resolve. */
  #resolve(route: Route): Promise<string[]> {
    const host = hostOf(route.proxy ?? route.url)
    const { lookup = systemLookup as LookupFunction } = this.#context
    return new Promise((resolve, reject) => {
      if (isIP(host)) return resolve([host])
      lookup(host, { all: true }, (error, found) => {
        const entries = Array.isArray(found) ? found.map(entry => entry?.address) : [found]
        const addresses = [...new Set(entries)].filter(address => isIP(address))
        if (error || addresses.length === 0) reject(error ?? new Error(`${host} has no address`))
        else resolve(addresses)
      })
    })
  }
}

export function keyOf({ route, address }: Address): string {
  return `${route.server} ${address}`
}

function firstHopError({ server, proxy }: Route, cause: unknown): VigilError {
  return proxy ? proxyError(proxy, reasonOf(cause), cause) : dialError(server, cause)
}
