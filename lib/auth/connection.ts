import type { ConnectionSettings, CredentialSource } from '../api/connection.js'
import { isRecord } from '../api/objects.js'
import { aBoolean, aDuration, aText, aTextList, either, type Rule } from '../api/options.js'
import { hasNoScheme, routeOf, serverOf, trustOf } from '../config/cluster.js'
import { type Context, listNames, selectContext } from '../config/context.js'
import { Entry, quote } from '../config/entry.js'
import { findKubeConfig, type Found } from '../config/find.js'
import { inCluster, podNamespace } from '../config/in-cluster.js'
import { aKubeConfigSource, type KubeConfigSource } from '../config/load.js'
import { realSurroundings, type Surroundings } from '../config/surroundings.js'
import { configError } from '../config/text.js'
import { type Reread, userRereader } from './reread-user.js'
import type { OpenTransport, SourceContext } from './source-context.js'
import { authorizationOf, certificateOf, impersonationOf } from './user.js'
import { lazyModule } from '../config/lazy-module.js'

const loadExec = /* @__PURE__ */ lazyModule(() => import('./exec.js'))
const loadOidc = /* @__PURE__ */ lazyModule(() => import('./oidc.js'))

/** @internal Among the command's options: the value of `--kubeconfig`. */
export const typedKubeConfig: unique symbol = Symbol()

export interface ConnectionOptions extends ConnectionSettings {
  /** A path, a list of paths to merge, or a parsed kubeconfig. Defaults to `$KUBECONFIG`, then `~/.kube/config`. */
  kubeconfig?: KubeConfigSource
  /** Defaults to the kubeconfig's current context. */
  context?: string
  /** Which exec plugins a kubeconfig may run: all (the default), none, or only these commands. */
  plugins?: boolean | readonly string[]
  /** How long one run of an exec plugin, or one OIDC refresh, may take. Defaults to 3 minutes. */
  pluginTimeoutMs?: number
}

export const kubeconfigRules: Readonly<Record<Exclude<keyof ConnectionOptions, keyof ConnectionSettings>, Rule>> = {
  kubeconfig: aKubeConfigSource,
  context: aText,
  plugins: either(aBoolean, aTextList),
  pluginTimeoutMs: aDuration,
}

type Setting = keyof ConnectionSettings

// Long enough to sign in through a browser.
const defaultPluginTimeoutMs = 180_000

const authorizations: Setting[] = ['token', 'tokenFile', 'username', 'credentials']
const authorityFields = ['certificate-authority', 'certificate-authority-data']

/** Any of the options on the left replaces all of the kubeconfig fields on the right. */
const overrides: [Setting[], string[]][] = [
  [
    ['ca', 'caFile'],
    [...authorityFields, 'insecure-skip-tls-verify'],
  ],
  [['proxyUrl'], ['proxy-url']],
  [
    ['cert', 'certFile'],
    ['client-certificate', 'client-certificate-data'],
  ],
  [
    ['key', 'keyFile'],
    ['client-key', 'client-key-data'],
  ],
  [authorizations, ['token', 'tokenFile', 'username', 'password', 'exec', 'auth-provider']],
  [['impersonate'], ['as', 'as-uid', 'as-groups', 'as-user-extra']],
]

/** Turns options that have been checked into a transport's settings. No plugin runs and no server is dialled. */
export async function resolveConnection(
  options: ConnectionOptions,
  openTransport: OpenTransport,
  surroundings?: Surroundings,
): Promise<{ settings: ConnectionSettings; namespace: string; reread?: Reread }> {
  const { kubeconfig, context: contextName, plugins = true, pluginTimeoutMs, ...rest } = options
  const given = withoutUndefined(rest)
  const hasServer = Boolean(given.server ?? given.servers)
  if (hasServer && kubeconfig === undefined && contextName === undefined)
    return { settings: given, namespace: 'default' }

  const typed = (options as { [typedKubeConfig]?: string })[typedKubeConfig]
  const around = { ...(surroundings ?? realSurroundings()), typedKubeConfig: typed }
  const found = await findKubeConfig(kubeconfig, around)
  const context = selectContext(found, contextName)
  const needsToken = !authorizations.some(name => given[name])
  const entries = context.cluster || hasServer ? context : inCluster(around, needsToken)
  if (!entries) throw noCluster(found, context)

  const replaced = overrides.flatMap(([names, fields]) => (names.some(name => given[name]) ? fields : []))
  if (given.insecureSkipTlsVerify) replaced.push(...authorityFields)
  const cluster = (entries.cluster ?? new Entry('cluster', '', {})).without(replaced)
  const timeoutMs = pluginTimeoutMs ?? defaultPluginTimeoutMs
  const settingsFor = async (entry: Entry): Promise<ConnectionSettings> => {
    const user = entry.without(replaced)
    const settings = settingsOf(cluster, user, given)
    if (isSecure(settings)) {
      settings.credentials ??= await sourceOf(user, { cluster, settings, plugins, timeoutMs, around, openTransport })
    }
    return withoutUndefined(settings)
  }
  const settings = await settingsFor(entries.user)
  const namespace = context.namespace ?? podNamespace(around) ?? 'default'
  // A parsed kubeconfig may have been edited, so its files do not speak for it.
  const fromFiles = entries === context && context.user.file && !isRecord(kubeconfig)
  if (!fromFiles || !isSecure(settings)) return { settings, namespace }
  return { settings, namespace, reread: userRereader(context, replaced, settingsFor, around) }
}

function withoutUndefined(settings: ConnectionSettings): ConnectionSettings {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined))
}

function noCluster({ config, where }: Found, context: Context): Error {
  if (context.name) return configError(`Context ${quote(context.name)} in ${where} has no field "cluster". Add it.`)
  if (config.contexts.length > 0) {
    return configError(`No "current-context" is set in ${where}. ${listNames('context', config.contexts)}`)
  }
  return configError(
    `No cluster is set up in ${where}, and this is not a pod. Set KUBECONFIG, or give the "kubeconfig" or "server" option.`,
  )
}

function isSecure({ server, servers }: ConnectionSettings): boolean {
  return (servers ?? [server]).every(url => /^https:/i.test(url ?? ''))
}

function settingsOf(cluster: Entry, user: Entry, given: ConnectionSettings): ConnectionSettings {
  const { server, ...login } = (given.server ?? given.servers) ? {} : serverOf(cluster)
  const open = { server, ...routeOf(cluster), impersonate: impersonationOf(user) }
  const isGiven = authorizations.some(name => given[name])
  const urlLogin = isGiven ? {} : login
  if (server && (isGiven || login.username) && hasNoScheme(cluster) && !given.allowPlainHttp) {
    const advice = 'Start it with https://, or set allowPlainHttp: true if plain HTTP is meant.'
    throw cluster.error('server', `has no scheme, so the credentials would go in the clear. ${advice}`)
  }
  // Like kubectl, never send a user entry's credentials in the clear. A login in an http:// URL is meant for that.
  if (!isSecure({ server, ...given })) {
    return { ...open, ...urlLogin, allowPlainHttp: urlLogin.username ? true : undefined, ...given }
  }
  const authorization = login.username ? urlLogin : authorizationOf(user)
  return { ...open, ...trustOf(cluster), ...certificateOf(user, given), ...authorization, ...given }
}

async function sourceOf(user: Entry, context: SourceContext): Promise<CredentialSource | undefined> {
  user.exclusive('exec', 'auth-provider')
  const { token, tokenFile, username, cert, certFile } = context.settings
  if (token ?? tokenFile ?? username) return undefined
  const provider = user.section('auth-provider')
  if (provider) return (await loadOidc()).oidcSource(provider, context)
  const exec = (cert ?? certFile) ? undefined : user.section('exec')
  return exec && (await loadExec()).execSource(exec, context)
}
