import { createTransport } from 'kubevigil/transport'

const { API_SERVER, API_CA, API_TOKEN } = process.env
const transport = createTransport({ server: API_SERVER, ca: API_CA, token: API_TOKEN })
const path = '/api/v1/namespaces/default/configmaps'

const list = await (await transport.request({ path, query: { limit: 1 } })).json()
await (await transport.request({ method: 'POST', path, body: { metadata: { name: 'hello' } } })).json()

const { resourceVersion } = list.metadata
for await (const { type, object } of transport.watchFrames({ path, query: { resourceVersion } })) {
  console.log(type, object.metadata?.name)
  break
}
await transport.close()
