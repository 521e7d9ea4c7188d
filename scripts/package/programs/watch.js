import { createClient } from 'kubevigil'

const client = await createClient()
for await (const event of client.watch('configmaps', { namespace: 'default' })) console.log(event.type)
