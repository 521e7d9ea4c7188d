// npm run cluster [-- kube-apiserver flags]
import { startCluster } from './cluster.js'

try {
  const cluster = await startCluster({ flags: process.argv.slice(2) })
  console.log(`kube-apiserver 1.${cluster.minorVersion} is at ${cluster.url}. Ctrl-C stops it and removes its data.`)
  console.log(`kubectl is ${cluster.kubectl}\n\nexport KUBECONFIG=${cluster.kubeconfig}`)
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, cluster.close)
} catch (error) {
  console.error(error.message)
  process.exitCode = 1
}
