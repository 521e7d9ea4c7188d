import { createPublicKey, type KeyObject, X509Certificate } from 'node:crypto'

// Each check throws a plain Error whose message completes "... cannot be used:" and quotes nothing.

const certificateBlock = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g

function parses(block: string): boolean {
  try {
    return Boolean(new X509Certificate(block))
  } catch {
    return false
  }
}

/** The certificates in `text`. Like kubectl we skip damaged ones, unless `whole` says that it may be half written. */
export function certificatesIn(text: string, whole = false): string {
  const blocks = (text.match(certificateBlock) ?? []).filter(parses)
  if (blocks.length === 0) throw new Error('it holds no PEM certificate')
  if (whole && text.split('-----BEGIN').length !== text.split('-----END').length) throw new Error('it is cut short')
  return `${blocks.join('\n')}\n`
}

export function keyPair(certText: string, key: string, whole = false): { cert: string; key: string } {
  const cert = certificatesIn(certText, whole)
  // OpenSSL would ask the terminal for the passphrase.
  if (/ENCRYPTED PRIVATE KEY|,ENCRYPTED/.test(key)) throw new Error('the key is encrypted')
  let publicKey: KeyObject | undefined
  try {
    if (key.includes('PRIVATE KEY-----')) publicKey = createPublicKey(/-----BEGIN [A-Z ]*PRIVATE KEY[^]*/.exec(key)![0])
  } catch {
    // Reported below.
  }
  if (!publicKey) throw new Error('the key is not a PEM private key')
  const format = { type: 'spki', format: 'der' } as const
  if (!new X509Certificate(cert).publicKey.export(format).equals(publicKey.export(format))) {
    throw new Error('the key does not belong to the certificate')
  }
  return { cert, key }
}
