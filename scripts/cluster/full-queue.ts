// Keeps a priority level of a real server full, at almost no cost: each seat is taken by a request whose body is late.
import { once } from 'node:events'
import { Agent, request } from 'node:https'
import { setTimeout as delay } from 'node:timers/promises'
import { until } from '../../spec/support/until.js'
import type { Cluster } from './types.js'

export interface FullQueue {
  /** How long each of its own requests has waited. */
  readonly waitsMs: readonly number[]
  stop(): Promise<void>
}

const flowControl = '/apis/flowcontrol.apiserver.k8s.io/v1'
const name = 'full'
const requestsPerSeat = 7

/** Until `stop()`, every request of the user "user" but `/readyz` waits 4 to 8 s. It needs Kubernetes 1.29. */
export async function fillQueue({ admin, url, ca, tokens }: Cluster): Promise<FullQueue> {
  const queuing = { queues: 1, handSize: 1, queueLengthLimit: 500 }
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Queue', queuing } }
  const everything = { verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }
  const rule = { subjects: [{ kind: 'User', user: { name: 'user' } }], resourceRules: [everything] }
  await admin.create(`${flowControl}/prioritylevelconfigurations`, {
    metadata: { name },
    spec: { type: 'Limited', limited },
  })
  await admin.create(`${flowControl}/flowschemas`, {
    metadata: { name },
    spec: { matchingPrecedence: 500, priorityLevelConfiguration: { name }, rules: [rule] },
  })
  const seatsLine = new RegExp(`^apiserver_flowcontrol_nominal_limit_seats\\{priority_level="${name}"\\} (\\d+)`, 'm')
  const seats = Number(await until(async () => seatsLine.exec(await admin.get('/metrics'))?.[1], 'the level has seats'))

  const agent = new Agent({ ca, keepAlive: true })
  const waitsMs: number[] = []
  let isOver = false
  // Every user may post this. The server says "continue" once the request has its seat.
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews'
  const headers = { authorization: `Bearer ${tokens.user}`, 'content-type': 'application/json', expect: '100-continue' }
  const occupy = async (): Promise<void> => {
    while (!isOver) {
      const askedAt = performance.now()
      const sending = request(url + path, { method: 'POST', headers, agent })
      const answered = once(sending, 'response')
      await Promise.race([once(sending, 'continue'), answered])
      waitsMs.push(performance.now() - askedAt)
      if (!isOver) await delay(1000 + 300 * Math.sin(performance.now() / 10_000))
      sending.end('{}')
      await once((await answered)[0].resume(), 'end')
    }
  }
  const occupants = Promise.all(Array.from({ length: seats * requestsPerSeat }, occupy))
  await until(() => waitsMs.at(-1)! > 4000, 'the queue is full')
  waitsMs.length = 0
  return {
    waitsMs,
    async stop() {
      isOver = true
      await occupants
      agent.destroy()
      await admin.delete(`${flowControl}/flowschemas/${name}`)
      await admin.delete(`${flowControl}/prioritylevelconfigurations/${name}`)
    },
  }
}
