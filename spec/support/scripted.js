import { WatchMachine } from '../../lib/core.js'
import { FakeClock } from './fake-clock.js'
import { record } from './rig.js'

const encoder = new TextEncoder()

export const object = (name, resourceVersion, uid = `uid-${name}`) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, namespace: 'default', uid, resourceVersion },
})

/** One request that a test answers by hand. */
class Call {
  #chunks = []
  #wake = () => {}
  #resolve
  #reject

  constructor(request) {
    this.request = request
    this.query = request.query ?? {}
    const watch = this.query.kubevigil ? 'short watch' : 'watch'
    this.kind = this.query.watch ? watch : this.query.resourceVersionMatch ? 'probe' : 'list'
    this.response = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
  }

  get aborted() {
    return this.request.signal.aborted
  }

  open(status = 200, { headers = {}, link } = {}) {
    const next = async () => {
      while (this.#chunks.length === 0) await new Promise(resolve => (this.#wake = resolve))
      const chunk = this.#chunks.shift()
      if (chunk instanceof Error) throw chunk
      return { done: chunk === null, value: chunk }
    }
    this.#resolve({ status, headers, link, body: { [Symbol.asyncIterator]: () => ({ next }) } })
    return this
  }

  #push(chunk) {
    this.#chunks.push(chunk)
    this.#wake()
    return this
  }

  write(text) {
    return this.#push(encoder.encode(text))
  }

  send(type, payload) {
    return this.write(`${JSON.stringify({ type, object: payload })}\n`)
  }

  end() {
    return this.#push(null)
  }

  fail(error) {
    this.#reject(error)
    return this.#push(error)
  }

  list(items, metadata) {
    return this.open()
      .write(JSON.stringify({ kind: 'PodList', apiVersion: 'v1', metadata, items }))
      .end()
  }

  refuse(code, { headers, ...status } = {}) {
    return this.open(code, { headers })
      .write(JSON.stringify({ kind: 'Status', code, ...status }))
      .end()
  }
}

export class ScriptedTransport {
  calls = []
  warnings = []
  host = { warn: error => this.warnings.push(error), transitions: { hasSubscribers: false } }

  request(request) {
    const call = new Call(request)
    this.calls.push(call)
    return call.response
  }

  last(kind) {
    return this.calls.findLast(call => call.kind === kind)
  }

  count(kind) {
    return this.calls.filter(call => call.kind === kind).length
  }
}

/** A machine on a fake clock over a scripted transport, not yet started. */
export function scripted(t, { limits, ...options } = {}, Machine = WatchMachine) {
  const clock = new FakeClock()
  const transport = Object.assign(new ScriptedTransport(), { limits })
  const errors = []
  const transitions = []
  const watch = new Machine(transport, '/api/v1/pods', {
    clock,
    onError: error => errors.push(error),
    onTransition: transition => transitions.push(transition),
    ...options,
  })
  t.teardown(() => watch.close())
  return { clock, transport, watch, errors, transitions }
}

/** The same, being consumed, and watching from version `v1` with pod `a`. */
export async function synced(t, options, Machine, link) {
  const parts = scripted(t, options, Machine)
  const { clock, transport, watch } = parts
  const seen = record(watch)
  await clock.advance()
  transport.last('list').list([object('a', 'a1')], { resourceVersion: 'v1' })
  await clock.advance()
  transport.last('watch').open(200, { link })
  await clock.advance()
  t.strictSame(seen.fresh(), ['ADDED a', 'SYNCED initial'])
  return { ...parts, seen }
}
