import { importPeer } from '../../peers/import.js'

export async function prepare({ kubeconfig, resource, customType }) {
  process.env.KUBECONFIG = kubeconfig
  const { K8s, kind } = await importPeer('kubernetes-fluent-client')
  const model = { pods: kind.Pod, configmaps: kind.ConfigMap }[resource] ?? kind.GenericKind
  const filters = customType && { kindOverride: customType }
  return (onAdd, onChange) =>
    new Promise((resolve, reject) => {
      const watcher = K8s(model, filters).Watch((object, phase) =>
        phase === 'ADDED' ? onAdd(object) : onChange(object),
      )
      for (const failure of ['list_error', 'network_error', 'data_error']) watcher.events.on(failure, reject)
      watcher.start().then(resolve, reject)
    })
}
