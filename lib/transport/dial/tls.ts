import { X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import type { Duplex } from 'node:stream'
import tls from 'node:tls'
import type { Identity } from '../../api/connection.js'
import type { SocketStack } from './socket-stack.js'

export interface Trust {
  readonly context: tls.SecureContext
  readonly verify: boolean
}

export function sameClientCertificate(one: Identity, other: Identity): boolean {
  return one.cert === other.cert && one.key === other.key
}

export function sameTls(one: Identity, other: Identity): boolean {
  return one.ca === other.ca && sameClientCertificate(one, other)
}

export function createTrust({ ca, cert, key }: Identity, verify: boolean): Trust {
  // kubectl accepts an intermediate authority as the anchor, where OpenSSL wants a root.
  return { context: tls.createSecureContext({ ca, cert, key, allowPartialTrustChain: ca !== undefined }), verify }
}

/** Starts TLS over a connected socket or tunnel, with a peer that must prove `name`. */
export async function encrypt(
  stack: SocketStack,
  socket: Duplex,
  { name, trust, protocols }: { name: string; trust: Trust; protocols: string[] },
): Promise<tls.TLSSocket> {
  const secure = tls.connect({
    socket,
    host: name,
    servername: isIP(name) ? undefined : name.replace(/\.$/, ''),
    secureContext: trust.context,
    rejectUnauthorized: trust.verify,
    ALPNProtocols: protocols,
    // The name is checked below, before a byte is written, since Bun never calls this for a socket it was given.
    checkServerIdentity: () => undefined,
  })
  await stack.reach(stack.add(secure), 'secureConnect')
  if (trust.verify) checkName(name, secure.getPeerCertificate())
  return secure
}

function checkName(name: string, certificate: tls.PeerCertificate): void {
  // Some Node releases compare IPv6 addresses as text; OpenSSL compares their bytes.
  if (isIP(name) === 6 && new X509Certificate(certificate.raw).checkIP(name)) return
  const mismatch = tls.checkServerIdentity(name, certificate)
  if (mismatch) throw mismatch
}

/** The public key of each authority: it outlives a renewed certificate. */
export function publicKeysOf(pem = ''): Uint8Array[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []
  return blocks.flatMap(block => {
    try {
      return new X509Certificate(block).publicKey.export({ type: 'spki', format: 'der' })
    } catch {
      return []
    }
  })
}
