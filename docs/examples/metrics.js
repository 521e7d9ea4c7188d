import { createServer } from 'node:http'
import { createClient } from 'kubevigil'
import { Counter, Gauge, register } from 'prom-client'

const client = await createClient()
const pods = client.informer('pods', { namespace: client.namespace })

const gauge = (name, help, read) =>
  new Gauge({
    name,
    help,
    collect() {
      this.set(read(pods.status))
    },
  })

const counterByCause = (name, help, read) =>
  new Counter({
    name,
    help,
    labelNames: ['cause'],
    collect() {
      this.reset()
      for (const [cause, count] of Object.entries(read(pods.status))) this.inc({ cause }, count)
    },
  })

gauge('watch_objects', 'Objects in the cache', status => status.objects)
gauge('watch_stale_seconds', 'How far behind the cache may be', ({ staleSince }) =>
  staleSince === null ? 0 : (Date.now() - staleSince) / 1000,
)
counterByCause('watch_reconnects_total', 'Watch streams replaced', status => status.reconnects)
counterByCause('watch_relists_total', 'Lists after the first', status => status.relists)

const server = createServer(async (request, response) => {
  response.writeHead(200, { 'content-type': register.contentType }).end(await register.metrics())
})
server.listen(process.env.PORT ?? 9090, process.env.HOST ?? '127.0.0.1', () => {
  console.log('listening on', server.address().port)
})
