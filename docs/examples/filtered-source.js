import { createClient, WatchMachine } from 'kubevigil'

const isWanted = object => object.metadata.annotations?.['example.com/backup'] === 'true'

/** Selects by annotation, which the server cannot do. An object that loses it is `DELETED`, as with a label. */
class Annotated extends WatchMachine {
  createSource(standard) {
    return {
      ...standard,
      async *list(request) {
        for await (const batch of standard.list(request)) yield { ...batch, items: batch.items.filter(isWanted) }
      },
      watch: async request => select(await standard.watch(request)),
    }
  }
}

async function* select(batches) {
  const leaves = ({ type, object }) => (type === 'ADDED' || type === 'MODIFIED') && !isWanted(object)
  // The machine ignores the delete of an object that it does not have, and still moves on to its version.
  for await (const frames of batches) yield frames.map(frame => (leaves(frame) ? { ...frame, type: 'DELETED' } : frame))
}

const client = await createClient()
for await (const event of client.watch('configmaps', { namespace: client.namespace, machine: Annotated })) {
  console.log(event.type, event.object?.metadata.name ?? event.cause)
}
