import type { Credential } from '../api/connection.js'
import { isRecord } from '../api/objects.js'
import { printable } from '../api/status.js'
import { type Entry, quote } from '../config/entry.js'
import { parseData } from '../config/parse.js'
import { decodeCredential, readCredentialFile } from '../config/text.js'
import type { SourceContext } from './source-context.js'
import { kubercCheck } from './kuberc.js'
import { findProgram, runProgram } from './program.js'
import { credentialsError, type DescribedSource } from './renewing.js'

const v1 = 'client.authentication.k8s.io/v1'
const v1beta1 = 'client.authentication.k8s.io/v1beta1'

/** Variables that make an allowed program load someone else's code. */
const loaderVariable = /^(PATH|LD_.*|DYLD_.*|NODE_OPTIONS|NODE_PATH|BASH_ENV|ENV|PYTHONPATH|PYTHONHOME)$/i

/** The credential source for a user's `exec` section. Checks it now, and runs nothing until it is called. */
export async function execSource(exec: Entry, context: SourceContext): Promise<DescribedSource> {
  const { around } = context
  const command = exec.required('command')
  const args = exec.texts('args')
  const env = variablesOf(exec)
  checkAllowed(exec, Object.keys(env), context.plugins)
  const checkPolicy = kubercCheck(exec, around)
  await checkPolicy()
  const apiVersion = exec.required('apiVersion')
  if (apiVersion !== v1 && apiVersion !== v1beta1) throw exec.error('apiVersion', `must be ${v1} or ${v1beta1}.`)
  const mode = exec.text('interactiveMode') ?? (apiVersion === v1beta1 ? 'IfAvailable' : '')
  if (!['Never', 'IfAvailable', 'Always'].includes(mode)) {
    throw exec.error('interactiveMode', 'must be Never, IfAvailable or Always.')
  }
  const hint = printable(exec.text('installHint') ?? 'Install it, or correct "command" in the kubeconfig.', 2000)
  const clusterInfo = exec.flag('provideClusterInfo') ? describeCluster(context) : undefined
  const name = `The credential plugin ${quote(command)}`

  const source = async ({ signal }: { signal: AbortSignal }): Promise<Credential> => {
    const interactive = mode !== 'Never' && around.stdinIsTerminal()
    if (mode === 'Always' && !interactive) {
      throw credentialsError(`${name} has interactiveMode Always, but standard input is no terminal. Run in one.`)
    }
    // The policy, or what the command's name leads to, may have changed since the last run.
    await checkPolicy()
    const program = await findProgram(command, around)
    if (!program) throw credentialsError(`${name} was not found, or is not executable. ${hint}`)
    const info = { kind: 'ExecCredential', apiVersion, spec: { interactive, cluster: clusterInfo?.() } }
    const variables = { ...around.env, ...env, KUBERNETES_EXEC_INFO: JSON.stringify(info) }
    const output = await runProgram({ program, args, env: variables, interactive, signal })
    return credentialIn(await parseData(decodeCredential(output)).catch(() => undefined), apiVersion)
  }
  const ifLate = 'It was ended. Run it by hand to see what it waits for, or raise pluginTimeoutMs.'
  return Object.assign(source, { about: { name, timeoutMs: context.timeoutMs, ifLate } })
}

function variablesOf(exec: Entry): Record<string, string> {
  return Object.fromEntries(
    exec.sections('env').map(variable => {
      const name = variable.required('name')
      if (name.includes('=')) throw variable.error('name', 'must not hold "=". Put the rest in "value".')
      return [name, variable.text('value') ?? '']
    }),
  )
}

function checkAllowed(exec: Entry, variables: string[], plugins: SourceContext['plugins']): void {
  if (plugins === true) return
  const command = exec.required('command')
  if (plugins === false || !plugins.includes(command)) {
    throw exec.error(
      'command',
      `runs ${quote(command)}, which the "plugins" option forbids. List it there if you trust it.`,
    )
  }
  const loader = variables.find(name => loaderVariable.test(name))
  if (loader) throw exec.error('env', `sets ${quote(loader)}, which a list of "plugins" forbids. Remove it.`)
}

/** The CA file is read for each run, since it may have been replaced. */
function describeCluster({ cluster, settings }: SourceContext): () => object {
  const extension = cluster
    .sections('extensions')
    .find(each => each.text('name') === 'client.authentication.k8s.io/exec')
  const config = extension?.raw('extension')
  return () => {
    const ca = settings.caFile ? readCredentialFile(settings.caFile) : settings.ca
    return {
      server: settings.server ?? settings.servers?.[0],
      'tls-server-name': settings.tlsServerName,
      'insecure-skip-tls-verify': settings.insecureSkipTlsVerify,
      'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
      'proxy-url': settings.proxyUrl,
      'disable-compression': settings.disableCompression,
      config: config ?? null,
    }
  }
}

/** The output holds secrets even when it is malformed, so none of it is quoted. */
function credentialIn(output: unknown, apiVersion: string): Credential {
  if (!isRecord(output) || (output.kind ?? 'ExecCredential') !== 'ExecCredential' || !isRecord(output.status)) {
    throw new Error('its output is not an ExecCredential with a status. Make it print anything else to stderr.')
  }
  if (output.apiVersion !== apiVersion) {
    throw new Error(`its output is not of apiVersion ${apiVersion}. Make the kubeconfig and the plugin agree.`)
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp: expiry } = output.status
  if (expiry == null) return { token, cert, key } as Credential
  const expiresAt =
    typeof expiry === 'string' && /^\d{4}-.*T.*(Z|[+-]\d\d:\d\d)$/i.test(expiry) ? Date.parse(expiry) : NaN
  if (Number.isNaN(expiresAt)) throw new Error('its expirationTimestamp is not an RFC 3339 time. Correct the plugin.')
  return { token, cert, key, expiresAt } as Credential
}
