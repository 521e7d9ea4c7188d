// Compiled, never run. What one entry point gives, another must take.
import { type Client, createClient } from 'kubevigil'
import { Watch } from 'kubevigil/compat'
import { WatchMachine } from 'kubevigil/core'
import { startTestServer } from 'kubevigil/testing'
import { createTransport } from 'kubevigil/transport'

export async function connect(): Promise<Client> {
  const server = await startTestServer()
  const client = await createClient({ transport: createTransport(server.clientOptions) })
  client.watch('pods', { machine: WatchMachine })
  // @ts-expect-error: were the types `any`, this would pass
  new Watch(0)
  return client
}
