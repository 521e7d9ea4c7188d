import type { Exchange } from '../exchange.js'
import type { Replicas } from '../replicas.js'

/** `/readyz`, whose failure lists each of the server's checks. */
export function serveReadiness(replicas: Replicas, exchange: Exchange): void {
  const passes = {
    ping: true,
    etcd: !replicas.suffers(exchange, 'store'),
    shutdown: !replicas.suffers(exchange, 'shutdown'),
  }
  const headers = { 'content-type': 'text/plain; charset=utf-8' }
  if (Object.values(passes).every(Boolean)) return exchange.send(200, 'ok', headers)
  const lines = Object.entries(passes).map(([name, ok]) =>
    ok ? `[+]${name} ok` : `[-]${name} failed: reason withheld`,
  )
  exchange.send(500, [...lines, 'readyz check failed'].join('\n'), headers)
}
