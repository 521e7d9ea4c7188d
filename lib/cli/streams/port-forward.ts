import type { Client } from '../../index.js'
import { portForward } from '../../port-forward/index.js'
import type { Invocation } from '../invocation.js'
import { Notices } from '../output/notices.js'
import { harmless, Screen } from '../output/text.js'
import { podsOf } from './pods.js'
import type { PortPair } from './arguments.js'

/** Forwards until `stop` aborts, which closes the client and the forwards with it. */
export async function forwardPorts(
  client: Client,
  { flags, resources, stdout }: Invocation,
  ports: PortPair[],
): Promise<void> {
  const { namespace = client.namespace, address } = flags
  const resource = resources[0]!
  const { kind, selection } = await podsOf(client, resource, namespace)
  const notices = new Notices(process.stderr, new Screen(process.stderr, process.env))
  const closed = []
  for (const pair of ports) {
    const forward = await portForward(client, {
      ...(kind === 'Service' ? { service: resource.name } : selection),
      ...pair,
      namespace,
      address,
      onError: ({ message }) => notices.say('red', message),
    })
    const host = forward.address.includes(':') ? `[${forward.address}]` : forward.address
    stdout.write(`Forwarding from ${host}:${forward.localPort} -> ${harmless(String(pair.port))}\n`)
    closed.push(forward.closed)
  }
  await Promise.all(closed)
}
