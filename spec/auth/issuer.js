import { createPublicKey, sign } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:https'
import { text } from 'node:stream/consumers'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { base64 } from '../config/support.js'

const encode = value => Buffer.from(JSON.stringify(value)).toString('base64url')

/** An OIDC issuer on loopback whose refresh tokens work once. Set `answer` to change what its token endpoint says. */
export async function startIssuer({ credentialsIn = 'header' } = {}) {
  const authority = createAuthority({ commonName: 'issuer' })
  const serving = issueCertificate(authority, { commonName: 'issuer', hosts: ['127.0.0.1'] })
  const server = createServer(serving, async (request, response) => {
    const [status, body] = route(request, new URLSearchParams(await text(request)))
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `https://127.0.0.1:${server.address().port}/realm`
  const refreshTokens = new Set()
  let serial = 0

  const issuer = {
    url,
    ca: authority.cert,
    refreshes: 0,
    tokenEndpoint: `${url}/token?tenant=1`,
    answer: tokens => [200, tokens],
    idToken(lifeSeconds = 3600) {
      const exp = Math.floor(Date.now() / 1000) + lifeSeconds
      const signed = `${encode({ alg: 'ES256' })}.${encode({ iss: url, aud: 'app', sub: 'olga', exp })}`
      const signature = sign('sha256', Buffer.from(signed), { key: serving.key, dsaEncoding: 'ieee-p1363' })
      return `${signed}.${signature.toString('base64url')}`
    },
    refreshToken() {
      const token = `refresh-s3cret-${++serial}`
      refreshTokens.add(token)
      return token
    },
    /** The `auth-provider` of a user whose ID token has expired. */
    provider: changes => ({
      name: 'oidc',
      config: {
        'idp-issuer-url': url,
        'idp-certificate-authority-data': base64(authority.cert),
        'client-id': 'app',
        'client-secret': 's3cret:+',
        'id-token': issuer.idToken(-60),
        'refresh-token': issuer.refreshToken(),
        ...changes,
      },
    }),
    close: () => void server.close().closeAllConnections(),
  }

  function route(request, form) {
    if (request.url === '/realm/.well-known/openid-configuration') {
      return [200, { issuer: url, token_endpoint: issuer.tokenEndpoint, jwks_uri: `${url}/keys` }]
    }
    if (request.url === '/realm/keys') return [200, { keys: [createPublicKey(serving.key).export({ format: 'jwk' })] }]
    if (request.url !== '/realm/token?tenant=1' || form.get('grant_type') !== 'refresh_token') return [404, {}]
    const known =
      credentialsIn === 'header'
        ? request.headers.authorization === `Basic ${base64('app:s3cret%3A%2B')}`
        : form.get('client_id') === 'app' && form.get('client_secret') === 's3cret:+'
    if (!refreshTokens.has(form.get('refresh_token'))) {
      return [400, { error: 'invalid_grant', error_description: `Unknown: ${form.get('refresh_token')}` }]
    }
    if (!known) return [401, { error: 'invalid_client' }]
    refreshTokens.delete(form.get('refresh_token'))
    issuer.refreshes++
    issuer.last = { access_token: 'unused', id_token: issuer.idToken(), refresh_token: issuer.refreshToken() }
    return issuer.answer(issuer.last)
  }

  return issuer
}
