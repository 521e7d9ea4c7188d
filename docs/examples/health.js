import { createServer } from 'node:http'
import { createClient } from 'kubevigil'

const client = await createClient()
const pods = client.informer('pods', { namespace: client.namespace })

const checks = new Map([
  ['/readyz', ({ staleSince }) => staleSince === null],
  // A restart cannot mend an outage of the API server, so only a watch that gave up at its start counts as dead.
  ['/livez', ({ phase }) => phase !== 'stopped'],
])

const server = createServer((request, response) => {
  const check = checks.get(request.url)
  if (!check) return response.writeHead(404).end()
  const { status } = pods
  response.writeHead(check(status) ? 200 : 503, { 'content-type': 'application/json' }).end(JSON.stringify(status))
})
// In a pod, set HOST to its IP address, which the kubelet probes.
server.listen(process.env.PORT ?? 8080, process.env.HOST ?? '127.0.0.1', () => {
  console.log('listening on', server.address().port)
})
