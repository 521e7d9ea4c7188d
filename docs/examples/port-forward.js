import { createClient } from 'kubevigil'
import { portForward } from 'kubevigil/port-forward'

const client = await createClient()
const forward = await portForward(client, { service: process.argv[2], port: 80, localPort: 0 })
const response = await fetch(`http://127.0.0.1:${forward.localPort}/`)
console.log(await response.text())
await client.close()
