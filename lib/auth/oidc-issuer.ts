import { isRecord } from '../api/objects.js'
import type { ClientTransport, TransportRequest } from '../api/transport.js'
import { basicAuthorization } from './headers.js'

export interface Issuer {
  url: string
  clientId: string
  clientSecret: string | undefined
  open(origin: string): ClientTransport
}

export interface Tokens {
  id: string | undefined
  refresh: string | undefined
}

interface Answer {
  status: number
  body: Record<string, unknown>
}

// An issuer's own words may echo the token, so only the standard's codes are repeated.
const oauthError = /^(invalid_(request|client|grant|scope)|unauthorized_client|unsupported_grant_type|access_denied)$/

const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined)

async function call(issuer: Issuer, url: URL, request: Omit<TransportRequest, 'path'>): Promise<Answer> {
  const transport = issuer.open(url.origin)
  try {
    const response = await transport.request({ ...request, path: url.pathname + url.search })
    const text = await response.text()
    try {
      const body: unknown = JSON.parse(text)
      return { status: response.status, body: isRecord(body) ? body : {} }
    } catch {
      return { status: response.status, body: {} }
    }
  } finally {
    await transport.close()
  }
}

async function tokenEndpoint(issuer: Issuer, signal: AbortSignal): Promise<URL> {
  const url = new URL(`${issuer.url.replace(/\/$/, '')}/.well-known/openid-configuration`)
  const { status, body } = await call(issuer, url, { signal })
  const endpoint = textOf(body.token_endpoint) ?? ''
  if (status !== 200 || !URL.canParse(endpoint)) {
    throw new Error(`${url.origin + url.pathname} answered ${status} with no token_endpoint. Check idp-issuer-url.`)
  }
  const found = new URL(endpoint)
  if (found.protocol === 'https:' || found.protocol === url.protocol) return found
  throw new Error("the issuer's token_endpoint is not https, so the refresh token was not sent. Correct the issuer.")
}

/** Exchanges a refresh token at the issuer. */
export async function refreshTokens(issuer: Issuer, refreshToken: string, signal: AbortSignal): Promise<Tokens> {
  const endpoint = await tokenEndpoint(issuer, signal)
  const { clientId, clientSecret } = issuer
  const post = (fields: Record<string, string>, headers?: Record<string, string>): Promise<Answer> =>
    call(issuer, endpoint, {
      method: 'POST',
      headers: { 'content-type': 'application/x-www-form-urlencoded', accept: 'application/json', ...headers },
      body: new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken, ...fields }).toString(),
      signal,
    })
  // Issuers differ in where they take the client's credentials, and do not reliably say.
  const authorization = basicAuthorization(encodeURIComponent(clientId), encodeURIComponent(clientSecret ?? ''))
  let answer = await post({}, { authorization })
  if (answer.status >= 400 && answer.status < 500) {
    answer = await post({ client_id: clientId, ...(clientSecret && { client_secret: clientSecret }) })
  }
  const { status, body } = answer
  if (status === 200) return { id: textOf(body.id_token), refresh: textOf(body.refresh_token) }
  const code = oauthError.test(String(body.error)) ? ` ${body.error}` : ''
  throw new Error(`the issuer answered ${status}${code}. ${status >= 500 ? 'Check its health.' : 'Sign in again.'}`)
}
