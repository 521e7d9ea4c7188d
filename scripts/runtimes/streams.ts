// Logs, exec and port-forward on one runtime. The embedded server plays the node, which the cluster lacks.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { pipeline } from 'node:stream/promises'
import { startTestServer } from '../../lib/testing/index.js'
import type { Cluster } from '../cluster/types.js'
import { run } from '../package/run.js'
import { bareEnvironment } from './subject.js'

interface Place {
  project: string
  cluster: Cluster
}

interface Runtime {
  locate(): string
  argumentsFor(program: string, place: Place): string[]
  lacksUpgrades?: boolean
}

export async function checkStreams({ locate, argumentsFor, lacksUpgrades }: Runtime, place: Place): Promise<void> {
  const server = await startTestServer()
  try {
    server.create('pods', { metadata: { name: 'web' }, spec: { containers: [{ name: 'main' }] } })
    const container = server.container('web')
    container.start()
    container.log('one', 'two', 'päd😀')
    server.faults.cut({ subresource: 'log' })
    server.onExec(({ stdin, stdout }) => pipeline(stdin, stdout, { end: false }).then(() => 3))
    server.onPortForward(connection => connection.end('hello'))
    const authority = place.cluster.sandbox.write(`${randomUUID()}.crt`, server.clientOptions.ca)
    const env = {
      ...bareEnvironment,
      CLIENT_OPTIONS: JSON.stringify(server.clientOptions),
      NODE_EXTRA_CA_CERTS: authority,
      DENO_CERT: authority,
    }
    const options = { cwd: place.project, env, timeout: 90_000 }
    const { stdout, stderr } = await run(locate(), argumentsFor('streams.js', place), options)
    const upgraded = (outcome: string): string => (lacksUpgrades ? 'VIGIL_UNSUPPORTED_RUNTIME' : outcome)
    const log = 'one,two,päd😀'
    const wanted = { logs: log, fetch: log, exec: upgraded('1000000 characters, code 3'), forward: upgraded('hello') }
    assert.deepEqual(JSON.parse(String(stdout)), wanted, `It gave ${stdout}${stderr}`)
  } finally {
    await server.close()
  }
}
