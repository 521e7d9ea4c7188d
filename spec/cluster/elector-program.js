// Contends for the Lease named in its argument, and prints the time every 20 ms for as long as it believes it leads.
import { createClient } from 'kubevigil'
import { electLeader } from 'kubevigil/controller'

const client = await createClient()
const timing = { leaseDurationMs: 4000, renewDeadlineMs: 2500, retryPeriodMs: 500 }
const election = electLeader(client, { namespace: 'kube-system', name: process.argv[2], identity: 'ours', ...timing })
election.onStatus(({ phase, holder }) => console.log(phase, holder))
const ticker = setInterval(() => {
  const now = Date.now()
  if (!election.signal.aborted) console.log('acting', now)
}, 20)
process.once('SIGTERM', async () => {
  clearInterval(ticker)
  await election.close()
  await client.close()
})
