import { X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import type { Duplex } from 'node:stream'
import tls from 'node:tls'
import type { Identity } from '../../api/connection.js'
import { certificateBlocks } from '../../config/pem.js'
import { withCertificateAdvice } from './certificate-advice.js'
import type { SocketStack } from './socket-stack.js'
import { defaultAuthorities } from './system-authorities.js'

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

export function createTrust(identity: Identity, verify: boolean): Trust {
  let context: tls.SecureContext | undefined
  return {
    verify,
    // Made on first use, since a route over plain HTTP need not read the system's authorities.
    get context() {
      return (context ??= createContext(identity, verify))
    },
  }
}

function createContext({ ca, cert, key }: Identity, verify: boolean): tls.SecureContext {
  try {
    const anchors = ca ?? (verify ? defaultAuthorities() : undefined)
    // kubectl accepts an intermediate authority as the anchor, where OpenSSL wants a root.
    return tls.createSecureContext({ ca: anchors, cert, key, allowPartialTrustChain: verify })
  } catch (error) {
    throw withCertificateAdvice(error)
  }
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
  try {
    await stack.reach(stack.add(secure), 'secureConnect')
  } catch (error) {
    // Node has no code for some of OpenSSL's verdicts, but notes each one on the socket.
    throw trust.verify && secure.authorizationError ? withCertificateAdvice(error) : error
  }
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
  return certificateBlocks(pem).flatMap(block => {
    try {
      return new X509Certificate(block).publicKey.export({ type: 'spki', format: 'der' })
    } catch {
      return []
    }
  })
}
