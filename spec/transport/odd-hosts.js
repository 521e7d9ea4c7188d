// Meets two faults of the host with the built package, and prints what came of each.
import { closeSync, openSync } from 'node:fs'
import { createClient } from 'kubevigil'

const { proxyUrl, ...options } = JSON.parse(process.argv[2])
const nodeSetTimeout = setTimeout
globalThis.setTimeout = (...given) => Number(nodeSetTimeout(...given))

function useUpDescriptors(spare) {
  const taken = []
  try {
    for (;;) taken.push(openSync('/dev/null', 'r'))
  } catch {
    for (const descriptor of taken.splice(0, spare)) closeSync(descriptor)
  }
  return () => taken.forEach(descriptor => closeSync(descriptor))
}

async function ask(settings) {
  let client
  try {
    client = await createClient(settings)
    return (await client.transport.request({ path: '/api' })).status
  } catch {
    return 'failed'
  } finally {
    await client?.close()
  }
}

// The one descriptor goes to the socket, just before the code for tunnels loads.
const release = useUpDescriptors(1)
const starved = await ask({ ...options, proxyUrl })
release()
console.log(starved, await ask({ ...options, proxyUrl }))

const client = await createClient(options)
for await (const { type } of client.watch('configmaps')) if (type === 'SYNCED') break
console.log('synced')
