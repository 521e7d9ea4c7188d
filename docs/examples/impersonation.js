import { createClient, wrapTransport } from 'kubevigil'

const shared = await createClient()

/** A client with one user's rights, over the connection that all users share. */
function clientFor(user) {
  const transport = wrapTransport(shared.transport, (request, next) =>
    next({ ...request, headers: { ...request.headers, 'impersonate-user': user } }),
  )
  return createClient({ transport, namespace: shared.namespace })
}

for (const user of process.argv.slice(2)) {
  const client = await clientFor(user)
  const maps = client.informer('configmaps', { namespace: client.namespace, onError() {} })
  maps.on('ADDED', ({ object }) => console.log(user, 'sees', object.metadata.name))
  await maps.synced.catch(error => console.log(user, 'gets', error.code))
}
console.log('connections:', shared.status.sessions.length)
