// Reads a watch that ends while its connection's check has no answer, and says what timers then keep the process alive.
import { setImmediate } from 'node:timers/promises'
import { createTransport } from 'kubevigil/transport'

const transport = createTransport(JSON.parse(process.argv[2]))
await (await transport.request({ path: '/watch', query: { watch: true }, stream: 'watch', observer: {} })).text()
await setImmediate()
console.log('timers:', process.getActiveResourcesInfo().filter(kind => kind === 'Timeout').length)
