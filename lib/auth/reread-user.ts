import { stat } from 'node:fs/promises'
import type { CredentialSettings } from '../api/connection.js'
import type { Context } from '../config/context.js'
import { Entry } from '../config/entry.js'
import { findKubeConfig } from '../config/find.js'
import type { LoadedKubeConfig } from '../config/kubeconfig.js'
import type { Surroundings } from '../config/surroundings.js'

/** Gives the user's settings if the kubeconfig now holds other credentials. Throws while it cannot be used. */
export type Reread = () => Promise<CredentialSettings | undefined>

const credentialSettings = ['token', 'tokenFile', 'username', 'credentials', 'cert', 'certFile'] as const

/** Follows the context's user and cluster by name, so a change of `current-context` moves no running client. */
export function userRereader(
  { user, cluster }: Context,
  ignoredFields: string[],
  settingsFor: (user: Entry) => Promise<CredentialSettings>,
  around: Surroundings,
): Reread {
  let inUse = user.without(ignoredFields)
  let unchangedBytes: Uint8Array | undefined

  const read = async (file: string): Promise<Uint8Array> => {
    // Opening a pipe again would wait for a writer for ever.
    if (!(await stat(file)).isFile()) throw new Error('it is not a regular file')
    return around.readKubeConfig(file)
  }
  const parse = async (file: string, bytes: Uint8Array): Promise<LoadedKubeConfig> =>
    (await findKubeConfig(file, { ...around, readKubeConfig: async () => bytes })).config

  /** Credentials that were issued for another server must not go to ours. */
  const isSameCluster = async (before: Entry, config: LoadedKubeConfig): Promise<boolean> => {
    const { clusters } = before.file === user.file ? config : await parse(before.file!, await read(before.file!))
    const now = new Entry('cluster', before.name, clusters.find(({ name }) => name === before.name)?.cluster ?? {})
    // Tools such as minikube keep a timestamp among the extensions.
    return now.without(['extensions']).equals(before.without(['extensions']))
  }

  return async () => {
    const bytes = await read(user.file!)
    if (unchangedBytes && Buffer.compare(bytes, unchangedBytes) === 0) return undefined
    const config = await parse(user.file!, bytes)
    const fields = config.users.find(({ name }) => name === user.name)?.user ?? {}
    const now = new Entry('user', user.name, fields).without(ignoredFields)
    if (isSameUser(now, inUse)) {
      unchangedBytes = bytes
      return undefined
    }
    if (cluster && !(await isSameCluster(cluster, config))) return undefined
    const settings = await settingsFor(now)
    // After a sign-out we would be anonymous, and draw a 403 that leads to no further reading.
    if (!credentialSettings.some(name => settings[name])) return undefined
    inUse = now
    unchangedBytes = bytes
    return settings
  }
}

/** The OIDC provider saves and takes up its own tokens, and replacing it in mid-refresh would lose one. */
function isSameUser(one: Entry, other: Entry): boolean {
  const [oidc, otherOidc] = [one, other].map(user =>
    user.section('auth-provider')?.section('config')?.without(['id-token', 'refresh-token']),
  )
  if (!oidc || !otherOidc) return one.equals(other)
  return oidc.equals(otherOidc) && one.without(['auth-provider']).equals(other.without(['auth-provider']))
}
