import { setInterval } from 'node:timers/promises'
import { createClient } from 'kubevigil'
import { electLeader } from 'kubevigil/controller'

const client = await createClient()

const election = electLeader(client, {
  name: 'reporter',
  async lead(signal) {
    for await (const line of setInterval(1000, 'leading', { signal })) console.log(line)
  },
})

process.once('SIGTERM', () => election.close().then(() => client.close()))
