// npm run real-node [-- COMMAND]: runs a command, or a shell, beside a real node.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { delimiter, dirname } from 'node:path'
import { image } from './image.js'
import { startNode } from './node.js'

const [command = process.env.SHELL ?? 'sh', ...args] = process.argv.slice(2)
const node = await startNode()
console.error(`The node is ready, with one image: ${image}. It ends with ${command}.`)
console.error('SIGUSR1 to $REAL_NODE_PID restarts the kubelet, and SIGUSR2 kube-apiserver.')
process.on('SIGUSR1', () => void node.kubelet.restart())
process.on('SIGUSR2', () => void node.replicas[0].restart())
const env = {
  ...process.env,
  KUBECONFIG: node.kubeconfig,
  PATH: dirname(node.kubectl) + delimiter + process.env.PATH,
  REAL_NODE_PID: String(process.pid),
}
try {
  const [code] = await once(spawn(command, args, { env, stdio: 'inherit' }), 'exit')
  process.exitCode = code ?? 1
} finally {
  await node.close()
}
