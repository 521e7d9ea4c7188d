// As its own examples use it.
import { type AddressInfo, createServer } from 'node:net'
import { PassThrough } from 'node:stream'
import { importPeer } from '../../peers/import.js'
import type { Job } from './main.js'

export default async function run(job: Job): Promise<void> {
  const { verb, name, command, labelSelector, input = null, output, port, announce } = job
  const k8s = await importPeer('@kubernetes/client-node')
  const config = new k8s.KubeConfig()
  config.loadFromDefault()

  function follow(pod: string, container: string): Promise<unknown> {
    const stream = new PassThrough()
    stream.pipe(output, { end: false })
    return new k8s.Log(config).log('default', pod, container, stream, { follow: true })
  }

  if (verb === 'logs' && labelSelector) {
    const { items } = await config
      .makeApiClient(k8s.CoreV1Api)
      .listNamespacedPod({ namespace: 'default', labelSelector })
    for (const { metadata, spec } of items) for (const each of spec.containers) await follow(metadata.name, each.name)
  } else if (verb === 'logs') {
    await follow(name, 'main')
  } else if (verb === 'exec') {
    process.exitCode = 1
    const onStatus = ({ status }: { status: string }): unknown => (process.exitCode = Number(status !== 'Success'))
    await new k8s.Exec(config).exec('default', name, 'main', command, output, process.stderr, input, false, onStatus)
  } else {
    const forward = new k8s.PortForward(config)
    const server = createServer(socket => void forward.portForward('default', name, [port], socket, null, socket))
    server.listen(0, '127.0.0.1', () => announce((server.address() as AddressInfo).port))
  }
}
