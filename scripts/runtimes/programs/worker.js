import { createClient } from 'kubevigil/core'
import { conform } from './conformance.js'

// `workerd test` calls this handler and exits when it returns.
export default {
  async test(_controller, { settings: { server, token, options } }) {
    await conform(await createClient({ server, token }), options)
  },
}
