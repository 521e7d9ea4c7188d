import { startRelay } from '../../lib/testing/relay.js'
import { Child } from '../package/child.js'

/** No home folder and nothing of the user's. The switches keep Bun and Deno from writing caches or calling their makers. */
export const bareEnvironment = {
  PATH: process.env.PATH,
  NO_COLOR: '1',
  DENO_NO_UPDATE_CHECK: '1',
  DO_NOT_TRACK: '1',
  BUN_RUNTIME_TRANSPILER_CACHE_PATH: '0',
}

/** The conformance program on one runtime, behind a relay of its own. */
export class Subject {
  #taken = 0

  static async start(runtime, place) {
    return new Subject(runtime, place, await startRelay({ port: place.cluster.port }))
  }

  constructor(runtime, { project, cluster }, relay) {
    const options = {
      labelSelector: runtime.takesBulk ? undefined : '!bulk',
      // With no PING, the default would take 35 s to notice each black hole.
      idleTimeoutMs: runtime.usesFetch ? 5000 : undefined,
    }
    const env = {
      ...bareEnvironment,
      KUBECONFIG: cluster.writeKubeconfig({ server: `https://127.0.0.1:${relay.port}` }),
      WATCH_OPTIONS: JSON.stringify(options),
    }
    const args = runtime.argumentsFor('main.js', { project, cluster, port: relay.port, options })
    this.runtime = runtime
    this.relay = relay
    this.child = new Child([runtime.locate(), ...args], { cwd: project, env })
  }

  get reports() {
    return this.child.lines.map(line => JSON.parse(line))
  }

  get untakenEvents() {
    return this.reports.filter(report => report.event).slice(this.#taken)
  }

  takeEvents() {
    const events = this.untakenEvents
    this.#taken += events.length
    return events
  }

  async close() {
    this.child.signal('SIGKILL')
    await this.relay.close()
  }
}
