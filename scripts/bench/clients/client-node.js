import { importPeer } from '../../peers/import.js'

export async function prepare({ kubeconfig, resource, informer, customType }) {
  const k8s = await importPeer('@kubernetes/client-node')
  const config = new k8s.KubeConfig()
  config.loadFromFile(kubeconfig)
  const path = customType ? `/apis/${customType.group}/${customType.version}/${resource}` : `/api/v1/${resource}`
  if (!informer) {
    // Its cheapest way to follow events: no list, no cache and no retry.
    return (_onAdd, onChange) =>
      new Promise((_resolve, reject) => new k8s.Watch(config).watch(path, {}, (_, object) => onChange(object), reject))
  }
  const api = config.makeApiClient(customType ? k8s.CustomObjectsApi : k8s.CoreV1Api)
  const list = () => {
    if (customType) return api.listClusterCustomObject(customType)
    return resource === 'pods' ? api.listPodForAllNamespaces() : api.listConfigMapForAllNamespaces()
  }
  return (onAdd, onChange) =>
    new Promise((resolve, reject) => {
      const cache = k8s.makeInformer(config, path, list)
      cache.on('add', onAdd)
      if (onChange) cache.on('update', onChange)
      cache.on('error', reject)
      cache.start().then(resolve, reject)
    })
}
