// Changes and reads the cluster for tests. It shares no code with the client, so it can judge it.
import { Agent, request } from 'node:https'
import { text } from 'node:stream/consumers'
import { until } from '../../spec/support/until.js'

const crdsPath = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions'

/** `chooseUrl` names the replica for each request. A refusal throws an error with `statusCode`. */
export function createAdmin({ chooseUrl, ca, token }) {
  const agent = new Agent({ ca, keepAlive: true })

  async function send(method, path, body, { contentType = 'application/json', timeoutMs = 60_000, url = '' } = {}) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': contentType }
    const payload = body === undefined ? '' : JSON.stringify(body)
    headers['content-length'] = Buffer.byteLength(payload)
    const response = await new Promise((resolve, reject) => {
      const options = { method, headers, agent, signal: AbortSignal.timeout(timeoutMs) }
      request((url || chooseUrl()) + path, options, resolve)
        .on('error', reject)
        .end(payload)
    })
    const { statusCode } = response
    const answer = await text(response)
    if (statusCode >= 300) throw Object.assign(new Error(`${method} ${path}: ${statusCode} ${answer}`), { statusCode })
    return response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer
  }

  const exists = path =>
    send('GET', path).then(
      () => true,
      error => (error.statusCode === 404 ? false : Promise.reject(error)),
    )

  const admin = {
    request: send,
    exists,
    get: path => send('GET', path),
    list: async path => (await send('GET', path)).items ?? [],
    create: (path, object) => send('POST', path, object),
    patch: (path, patch) => send('PATCH', path, patch, { contentType: 'application/merge-patch+json' }),
    /** One object or a whole collection, at once: no kubelet would ever finish a graceful deletion. */
    delete: path => send('DELETE', path, { kind: 'DeleteOptions', apiVersion: 'v1', gracePeriodSeconds: 0 }),
    createNamespace: name => admin.create('/api/v1/namespaces', { metadata: { name } }),

    /** Gives a user rights in a namespace, and returns the path of the binding, whose deletion takes them away. */
    async grant({ user, namespace, resources, resourceNames, apiGroups = [''], verbs = ['get', 'list', 'watch'] }) {
      const base = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}`
      const role = { metadata: { generateName: 'grant-' }, rules: [{ apiGroups, resources, resourceNames, verbs }] }
      const { name } = (await admin.create(`${base}/roles`, role)).metadata
      const binding = { metadata: { name }, roleRef: { kind: 'Role', name }, subjects: [{ kind: 'User', name: user }] }
      await admin.create(`${base}/rolebindings`, binding)
      return `${base}/rolebindings/${name}`
    },

    async allows({ user, ...resourceAttributes }) {
      const review = { spec: { user, resourceAttributes } }
      return (await admin.create('/apis/authorization.k8s.io/v1/subjectaccessreviews', review)).status.allowed
    },

    /** Defines a custom resource that takes any fields, and waits until it is served and in discovery. */
    async createCrd({ group, kind, plural = `${kind.toLowerCase()}s`, version = 'v1', scope = 'Namespaced' }) {
      const crd = await admin.create(crdsPath, {
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: 'CustomResourceDefinition',
        metadata: { name: `${plural}.${group}` },
        spec: { group, scope, names: { kind, plural }, versions: [crdVersion(version)] },
      })
      await admin.waitForResource({ group, version, plural })
      return crd
    },

    async waitForResource({ group, version, plural }) {
      const base = `/apis/${group}/${version}`
      const isServed = async () => {
        const [{ resources }] = await Promise.all([admin.get(base), admin.get(`${base}/${plural}?limit=1`)])
        return resources.some(resource => resource.name === plural)
      }
      await until(() => isServed().catch(() => false), `${base}/${plural} is served`)
    },

    patchCrd: (name, patch) => admin.patch(`${crdsPath}/${name}`, patch),

    /** Takes a name such as `widgets.example.com`, and waits until the definition and its objects are gone. */
    async deleteCrd(name) {
      await admin.delete(`${crdsPath}/${name}`)
      await until(async () => !(await exists(`${crdsPath}/${name}`)), `${name} is gone`)
    },

    close: () => agent.destroy(),
  }
  return admin
}

export function crdVersion(name, overrides) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return { name, served: true, storage: true, schema, subresources: { status: {} }, ...overrides }
}
