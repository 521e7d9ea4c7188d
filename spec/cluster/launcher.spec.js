import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { dirname } from 'node:path'
import t from 'tap'
import { until } from '../support/until.js'

const isListening = port =>
  new Promise(resolve => {
    const socket = connect(port, '127.0.0.1', () => resolve(Boolean(socket.destroy())))
    socket.on('error', () => resolve(false))
  })

t.test('a cluster leaves no server and no file behind when its owner is killed', async t => {
  const owner = spawn(process.execPath, ['--import=tsx', 'scripts/cluster/start.js'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  t.teardown(() => owner.kill('SIGKILL'))
  let output = ''
  owner.stdout.on('data', chunk => (output += chunk))
  const [, kubeconfig] = await until(() => /KUBECONFIG=(.+)\n/.exec(output), 'the kubeconfig is printed', 120_000)
  const { port } = new URL(JSON.parse(readFileSync(kubeconfig, 'utf8')).clusters[0].cluster.server)
  t.ok(await isListening(port))

  owner.kill('SIGKILL')
  await once(owner, 'exit')
  await t.resolves(
    until(async () => !(await isListening(port))),
    'the server is gone',
  )
  await t.resolves(
    until(() => !existsSync(dirname(kubeconfig))),
    'the folder is gone',
  )
})
