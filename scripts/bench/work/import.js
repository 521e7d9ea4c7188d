import { importPeer } from '../../peers/import.js'
import { residentMiB, startMeter } from '../meter.js'

/** What importing a package adds to a bare Node process. */
export default async function importCost({ peer, name }) {
  const before = residentMiB()
  const read = startMeter()
  await (peer ? importPeer(name) : import(name))
  return { ...read(), addedMiB: residentMiB() - before }
}
