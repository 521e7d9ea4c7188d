export async function prepare(job) {
  const { library = 'kubevigil', kubeconfig, resource, informer, options, disableCompression, unsubscribed } = job
  const { createClient } = await import(library)
  const client = await createClient({ kubeconfig, disableCompression })
  if (informer) {
    return async (onAdd, onChange) => {
      const cache = client.informer(resource, options)
      if (!unsubscribed) cache.on('ADDED', event => onAdd(event.object))
      if (onChange) cache.on('MODIFIED', event => onChange(event.object))
      await cache.synced
      return cache
    }
  }
  return async (onAdd, onChange) => {
    for await (const event of client.watch(resource, options)) {
      if (event.type === 'ADDED') onAdd(event.object)
      else if (event.type === 'MODIFIED') onChange(event.object)
    }
  }
}
