import { createClient } from 'kubevigil'
import { conform } from './conformance.js'

await conform(await createClient(), JSON.parse(process.env.WATCH_OPTIONS))
