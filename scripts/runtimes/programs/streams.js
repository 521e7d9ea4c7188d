// Prints what logs, exec and port-forward give in the pod `web`, or the code of their error.
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { createClient } from 'kubevigil'
import { createClient as createFetchClient } from 'kubevigil/core'
import { exec } from 'kubevigil/exec'
import { logs } from 'kubevigil/logs'
import { portForward } from 'kubevigil/port-forward'

const { server, token, ca } = JSON.parse(process.env.CLIENT_OPTIONS)

async function readLog(client) {
  const texts = []
  for await (const event of logs(client, { name: 'web', onError() {} })) {
    if (event.type === 'LINE' && texts.push(event.text) === 3) break
  }
  return texts.join()
}

const uses = {
  logs: readLog,
  fetch: readLog,
  async exec(client) {
    const run = exec(client, { name: 'web', command: ['cat'], input: 'é'.repeat(1e6) })
    return `${(await text(run.stdout)).length} characters, code ${(await run.exited).exitCode}`
  },
  forward: client =>
    new Promise((resolve, reject) => {
      portForward(client, { name: 'web', port: 80, localPort: 0, onError: reject })
        .then(({ localPort }) => text(connect(localPort, '127.0.0.1')))
        .then(resolve, reject)
    }),
}

const outcomes = {}
for (const [name, use] of Object.entries(uses)) {
  const client = await (name === 'fetch' ? createFetchClient({ server, token }) : createClient({ server, token, ca }))
  outcomes[name] = await use(client).catch(error => (console.error(`${name}: ${error.message}`), error.code))
  await client.close()
}
console.log(JSON.stringify(outcomes))
