import { createClient } from 'kubevigil'

const client = await createClient()
const configMaps = client.resource('configmaps')
const key = { namespace: client.namespace, name: 'visits' }

async function countVisit() {
  const found = await configMaps.get(key)
  const data = { count: String(Number(found?.data.count ?? 0) + 1) }
  try {
    // `found` carries its version, so the update fails if another writer came first.
    return await (found ? configMaps.update({ ...found, data }) : configMaps.create({ metadata: key, data }))
  } catch (error) {
    if (error.code === 'VIGIL_CONFLICT' || error.code === 'VIGIL_ALREADY_EXISTS') return countVisit()
    throw error
  }
}

await Promise.all([countVisit(), countVisit(), countVisit()])
console.log((await configMaps.get(key)).data.count, 'visits')
await client.close()
