import { importPeer } from '../../peers/import.js'

export async function prepare({ kubeconfig, resource }) {
  process.env.KUBECONFIG = kubeconfig
  const { K8s, kind } = await importPeer('kubernetes-fluent-client')
  const model = { pods: kind.Pod, configmaps: kind.ConfigMap }[resource]
  return (onAdd, onChange) =>
    new Promise((resolve, reject) => {
      const watcher = K8s(model).Watch((object, phase) => (phase === 'ADDED' ? onAdd(object) : onChange(object)))
      for (const failure of ['list_error', 'network_error', 'data_error']) watcher.events.on(failure, reject)
      watcher.start().then(resolve, reject)
    })
}
