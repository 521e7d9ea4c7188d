import { createClient, WatchMachine } from 'kubevigil'

/** After three failures in a row, it tries only once every five seconds until the server is back. */
class CircuitBreaker extends WatchMachine {
  #failures = 0

  constructor(transport, resource, options) {
    super(transport, resource, options)
    this.onStatus(({ staleSince }) => {
      if (staleSince !== null) return
      if (this.#isOpen) console.log('circuit closed')
      this.#failures = 0
    })
  }

  get #isOpen() {
    return this.#failures >= 3
  }

  chooseDelayMs({ error, suggestedMs }) {
    if (error) this.#failures++
    return this.#isOpen ? Math.max(suggestedMs, 5000) : suggestedMs
  }

  onTransition({ to, delayMs }) {
    if (to === 'backoff' && this.#isOpen) console.log(`circuit open for ${delayMs} ms`)
  }
}

const client = await createClient()
for await (const event of client.watch('configmaps', { namespace: client.namespace, machine: CircuitBreaker })) {
  console.log(event.type, event.object?.metadata.name ?? event.cause)
}
