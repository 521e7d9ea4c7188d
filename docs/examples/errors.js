import { createClient } from 'kubevigil'

const client = await createClient()
const onError = error => error.fatal || console.warn('retrying after', error.code)
try {
  for await (const event of client.watch(process.argv[2], { onError })) console.log(event.type)
} catch (error) {
  if (error.code !== 'VIGIL_UNKNOWN_RESOURCE') throw error
  console.log('Install the CRD first.')
}
await client.close()
