import { lookup as systemLookup } from 'node:dns'
import { isIP, type LookupFunction } from 'node:net'
import type { Identity } from '../../api/connection.js'
import { amend, type VigilError } from '../../api/errors.js'
import type { Connection } from '../connection.js'
import { publishSession } from '../diagnostics.js'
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

type Candidate = Pick<SocketStack, 'route' | 'address'>

const staggerMs = 1000
const maxSuspects = 256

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

  suspect(candidate: Candidate): void {
    this.#absolve(candidate)
    if (this.#suspects.push(keyOf(candidate)) > maxSuspects) this.#suspects.shift()
  }

  /** Calls back once, and never in the same tick. The function returned cancels. */
  dial(identity: Identity, done: (outcome: Connection | VigilError) => void): () => void {
    const { routes, clock, connectTimeoutMs } = this.#context
    const untried: Candidate[] = []
    const racing = new Set<SocketStack>()
    const failures: VigilError[] = []
    let lookups = routes.length
    let attempts = 0
    let overdue = false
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
    const attempt = async ({ route, address }: Candidate): Promise<void> => {
      attempts++
      this.dials++
      let stack: SocketStack | undefined
      let connection: Connection
      try {
        const trust = this.#trust(identity, route)
        racing.add((stack = new SocketStack(route, address)))
        connection = await handshake(stack, trust, this.#context)
        if (!connection.hasRoom) throw new Error('the server takes no requests on a new connection')
      } catch (error) {
        stack?.destroy()
        if (over) return
        racing.delete(stack!)
        this.suspect({ route, address })
        note(route, dialError(route.server, error), address)
        return advance()
      }
      if (over) return
      // Those that set out earlier and lost are likely frozen.
      for (const other of racing) {
        if (other === stack) break
        this.suspect(other)
      }
      this.#absolve(stack)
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
      overdue = true
      cancelStagger = clock.setTimer(stagger, staggerMs)
      // A frozen replica behind a balancer still accepts TCP, so a lone address gets a second try.
      if (attempts === 1 && untried.length === 0) untried.push(...racing)
      advance()
    }

    let cancelStagger = clock.setTimer(stagger, staggerMs)
    const cancelDeadline = clock.setTimer(() => {
      for (const stack of racing) this.suspect(stack)
      const [{ route } = { route: routes[0]! }] = racing
      const silence = new Error(`no answer within connectTimeoutMs (${connectTimeoutMs} ms)`)
      note(route, firstHopError(route, silence))
      fail()
    }, connectTimeoutMs)
    for (const route of routes) {
      void this.#resolve(route)
        .then(
          addresses => untried.push(...addresses.map(address => ({ route, address }))),
          (error: unknown) => over || note(route, firstHopError(route, error)),
        )
        .then(() => {
          // Wait for every name, to choose well, but not for long.
          if ((--lookups === 0 || overdue) && racing.size === 0) advance()
        })
    }
    return cancel
  }

  #absolve(candidate: Candidate): void {
    this.#suspects = this.#suspects.filter(key => key !== keyOf(candidate))
  }

  /** Lower goes first: the order given, then the suspects from the longest ago. */
  #rank(candidate: Candidate): number {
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

function keyOf({ route, address }: Candidate): string {
  return `${route.server} ${address}`
}

function firstHopError({ server, proxy }: Route, cause: unknown): VigilError {
  return proxy ? proxyError(proxy, reasonOf(cause), cause) : dialError(server, cause)
}
