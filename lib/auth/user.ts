import type { CredentialSettings, Impersonation } from '../api/connection.js'
import type { Entry } from '../config/entry.js'
import { certificatesIn, keyPair } from '../config/pem.js'
import { cleanToken, isHeaderText } from './headers.js'

// A kubeconfig's user entry as settings, with kubectl's rules for what goes together.

export function certificateOf(user: Entry, given: CredentialSettings): CredentialSettings {
  const cert = user.pem('client-certificate')
  // A key with no certificate is ignored.
  const key = cert || given.cert || given.certFile ? user.pem('client-key') : undefined
  if (cert) {
    user.check(cert.field, () => certificatesIn(cert.text))
    if (key) user.check(key.field, () => keyPair(cert.text, key.text))
    else if (!given.key && !given.keyFile) throw user.error('client-key', 'is missing. Add it, or "client-key-data".')
  }
  return {
    ...(cert?.file ? { certFile: cert.file } : { cert: cert?.text }),
    ...(key?.file ? { keyFile: key.file } : { key: key?.text }),
  }
}

export function authorizationOf(user: Entry): CredentialSettings {
  for (const bearer of ['token', 'tokenFile']) {
    for (const basic of ['username', 'password']) user.exclusive(bearer, basic)
  }
  const [token, tokenFile, username] = ['token', 'tokenFile', 'username'].map(field => user.text(field))
  if (token) {
    user.check('token', () => cleanToken(token))
  } else if (tokenFile) {
    const text = user.readFile('tokenFile')
    user.check('tokenFile', () => cleanToken(text))
  }
  return { token, tokenFile, username, password: username && user.text('password') }
}

export function impersonationOf(user: Entry): Impersonation | undefined {
  const clean = (field: string, text: string): string => {
    if (isHeaderText(text.trim())) return text.trim()
    throw user.error(field, 'holds a control character. Remove it.')
  }
  const uid = clean('as-uid', user.text('as-uid') ?? '')
  const groups = user.texts('as-groups').map(group => clean('as-groups', group))
  const section = user.section('as-user-extra')
  const extra = section?.keys.map(key => [key, section.texts(key).map(value => clean('as-user-extra', value))]) ?? []
  const as = user.text('as')
  if (as === undefined && !uid && groups.length === 0 && extra.length === 0) return undefined
  if (!as?.trim()) throw user.error('as', 'must name the user to impersonate. Set it, or remove every "as" field.')
  return { user: clean('as', as), uid: uid || undefined, groups, extra: Object.fromEntries(extra) }
}
