import { createClient } from 'kubevigil/core'

export default {
  async fetch(request, env) {
    const client = await createClient({ server: env.KUBE_SERVER, token: env.KUBE_TOKEN })
    try {
      const options = { namespace: 'default', name: 'web', signal: request.signal }
      const pod = await client.waitFor('pods', options, pod => pod.status?.phase === 'Running')
      return Response.json(pod.status)
    } finally {
      await client.close()
    }
  },
}
