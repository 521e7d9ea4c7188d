import { writeFileSync } from 'node:fs'
import { setTimeout as work } from 'node:timers/promises'
import { createClient } from 'kubevigil'

const client = await createClient()
// At most 8 events are out at once, so the window is also the size of the pool.
const watch = client.watch('configmaps', { namespace: client.namespace, ack: 'manual', ackWindow: 8 })
setInterval(() => writeFileSync(process.argv[2], JSON.stringify(watch.checkpoint())), 1000)

async function handle(event) {
  await work(Math.random() * 100)
  console.log('finished', event.type, event.object.metadata.name)
  watch.ack(event)
}

for await (const event of watch) if (event.type !== 'SYNCED') void handle(event)
