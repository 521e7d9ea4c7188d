import { createPrivateKey, createPublicKey, type KeyObject, X509Certificate } from 'node:crypto'

// Each check throws a plain Error whose message completes "... cannot be used:" and quotes nothing.

export function certificateBlocks(text: string): string[] {
  return text.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? []
}

function parses(block: string): boolean {
  try {
    return Boolean(new X509Certificate(block))
  } catch {
    return false
  }
}

/** The certificates in `text`. Like kubectl we skip damaged ones, unless `whole` says that it may be half written. */
export function certificatesIn(text: string, whole = false): string {
  const blocks = certificateBlocks(text).filter(parses)
  if (blocks.length === 0) throw new Error('it holds no PEM certificate')
  if (whole && text.split('-----BEGIN').length !== text.split('-----END').length) throw new Error('it is cut short')
  return `${blocks.join('\n')}\n`
}

/** The first private key in `text`, under a label that OpenSSL can read. Like kubectl, we go by its contents. */
function privateKeyIn(text: string): { key: string; publicKey: KeyObject } {
  // OpenSSL would ask the terminal for the passphrase.
  if (/ENCRYPTED PRIVATE KEY|,ENCRYPTED/.test(text)) throw new Error('the key is encrypted')
  const [, body = ''] = /-----BEGIN [\w ]{0,40}PRIVATE KEY-----([^-]*)-----END/.exec(text) ?? []
  const lines = body.replace(/\s/g, '').replace(/.{1,64}/g, '$&\n')
  for (const label of ['PRIVATE KEY', 'RSA PRIVATE KEY', 'EC PRIVATE KEY']) {
    const key = `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`
    try {
      return { key, publicKey: createPublicKey(createPrivateKey(key)) }
    } catch {
      // It is in another encoding, or in none.
    }
  }
  throw new Error('the key is not a PEM private key')
}

export function keyPair(certText: string, keyText: string, whole = false): { cert: string; key: string } {
  const cert = certificatesIn(certText, whole)
  const { key, publicKey } = privateKeyIn(keyText)
  const format = { type: 'spki', format: 'der' } as const
  if (!new X509Certificate(cert).publicKey.export(format).equals(publicKey.export(format))) {
    throw new Error('the key does not belong to the certificate')
  }
  return { cert, key }
}
