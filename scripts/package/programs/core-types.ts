// Compiled, never run. It must need no @types/node.
import { createClient, type Verdict, type VigilError, WatchMachine } from 'kubevigil/core'

class Patient extends WatchMachine {
  protected override classify(error: VigilError): Verdict {
    return super.classify(error)
  }
}

export async function firstName(): Promise<string | undefined> {
  const client = await createClient({ server: 'https://cluster.example', fetch })
  // @ts-expect-error: were the types `any`, this would pass
  client.watch('pods', { nonesuch: true })
  for await (const event of client.watch('pods', { machine: Patient })) {
    if (event.type !== 'SYNCED') return event.object.metadata.name
  }
}
