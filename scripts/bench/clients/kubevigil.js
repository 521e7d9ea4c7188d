import { createClient } from 'kubevigil'

export async function prepare({ kubeconfig, resource, informer, options, gzip, unsubscribed }) {
  let client = await createClient({ kubeconfig })
  if (gzip) {
    // On loopback the transport does not ask for gzip by itself.
    const { transport } = client
    const request = draft => transport.request({ ...draft, headers: { ...draft.headers, 'accept-encoding': 'gzip' } })
    client = await createClient({ transport: { request } })
  }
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
