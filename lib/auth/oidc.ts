import type { Credential } from '../api/connection.js'
import { VigilError } from '../api/errors.js'
import { authorityIn } from '../config/cluster.js'
import { type Entry, quote } from '../config/entry.js'
import { readProviderConfig, saveProviderConfig } from '../config/save.js'
import { showPath, whyUnreadable } from '../config/text.js'
import type { SourceContext } from './source-context.js'
import { type Issuer, refreshTokens, type Tokens } from './oidc-issuer.js'
import type { DescribedSource } from './renewing.js'

const expiryMarginMs = 10_000

/** When to stop using an ID token, or undefined if it does not say. */
function expiryOf(idToken: string): number | undefined {
  try {
    const { exp } = JSON.parse(Buffer.from(idToken.split('.')[1]!, 'base64url').toString()) as { exp: unknown }
    return Number(exp) * 1000 - expiryMarginMs || undefined
  } catch {
    return undefined
  }
}

/** The credential source for a user's `auth-provider` section. */
export function oidcSource(provider: Entry, { openTransport, timeoutMs }: SourceContext): DescribedSource {
  if (provider.required('name') !== 'oidc') {
    const successors = 'gke-gcloud-auth-plugin for gcp, kubelogin for azure'
    throw provider.error('name', `must be "oidc". Use an exec plugin for the others: ${successors}.`)
  }
  const config = provider.section('config')
  if (!config) throw provider.error('config', 'is missing. Add it, with "idp-issuer-url" and "client-id".')
  const url = config.required('idp-issuer-url')
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw config.error('idp-issuer-url', 'must be a URL.')
  const issuer: Issuer = {
    url,
    clientId: config.required('client-id'),
    clientSecret: config.text('client-secret'),
    open: server => {
      // Read only now: a valid ID token needs no issuer. With both fields, kubectl takes the data.
      const field = 'idp-certificate-authority'
      const authority =
        server.startsWith('https:') && authorityIn(config.without(config.raw(`${field}-data`) ? [field] : []), field)
      return openTransport({ server, ...authority })
    },
  }
  const session = new OidcSession(config, issuer)
  const ifLate = 'Check the issuer, or raise pluginTimeoutMs.'
  const about = { name: `The OIDC refresh for user ${quote(provider.name)}`, timeoutMs, ifLate }
  return Object.assign(session.credential.bind(session), { about })
}

class OidcSession {
  readonly #entry: Entry
  readonly #issuer: Issuer
  /** What marks the entry in the file as still ours. */
  readonly #identity: Record<string, string>
  #tokens: Tokens
  /** What the file held when we last read or wrote it. */
  #stored: Tokens
  #warned = false

  constructor(entry: Entry, issuer: Issuer) {
    this.#entry = entry
    this.#issuer = issuer
    this.#identity = { 'idp-issuer-url': issuer.url, 'client-id': issuer.clientId }
    this.#tokens = this.#stored = { id: entry.text('id-token'), refresh: entry.text('refresh-token') }
  }

  async credential({ signal, refused }: { signal: AbortSignal; refused: boolean }): Promise<Credential> {
    const spent = refused ? this.#tokens.id : undefined
    const serves = ({ id } = this.#tokens): boolean => !!id && id !== spent && (expiryOf(id) ?? Infinity) > Date.now()
    if (!serves()) await this.#adoptStored()
    if (!serves()) await this.#refresh(signal)
    const token = this.#tokens.id!
    return { token, expiresAt: expiryOf(token) }
  }

  /** kubectl or another process may have used the refresh token since, and saved the next one. */
  async #adoptStored(): Promise<void> {
    const { file, name } = this.#entry
    const config = file ? await readProviderConfig(file, name).catch(() => undefined) : undefined
    if (!config || Object.entries(this.#identity).some(([key, value]) => config[key] !== value)) return
    const [id, refresh] = [config['id-token'], config['refresh-token']].map(value =>
      value ? String(value) : undefined,
    )
    if (id !== this.#stored.id || refresh !== this.#stored.refresh) this.#tokens = this.#stored = { id, refresh }
  }

  async #refresh(signal: AbortSignal): Promise<void> {
    const { refresh } = this.#tokens
    if (!refresh) throw new Error('there is no valid id-token, and no refresh-token. Sign in again.')
    const issued = await refreshTokens(this.#issuer, refresh, signal)
    // The old refresh token may be spent now, so the new one is kept whatever else the answer lacks.
    this.#tokens = { id: issued.id ?? this.#tokens.id, refresh: issued.refresh ?? refresh }
    await this.#save()
    if (!issued.id) throw new Error('the issuer sent no id_token. Sign in again with the "openid" scope.')
  }

  async #save(): Promise<void> {
    const { file, name } = this.#entry
    if (!file) return
    const { id, refresh } = this.#tokens
    try {
      await saveProviderConfig(file, name, this.#identity, { 'refresh-token': refresh!, ...(id && { 'id-token': id }) })
      this.#stored = this.#tokens
    } catch (thrown) {
      if (this.#warned || refresh === this.#stored.refresh) return
      this.#warned = true
      const message = `The new OIDC refresh token could not be saved to ${showPath(file)}: ${whyUnreadable(thrown)}. This process goes on, but the next may have to sign in again.`
      process.emitWarning(new VigilError('VIGIL_CREDENTIALS', message))
    }
  }
}
