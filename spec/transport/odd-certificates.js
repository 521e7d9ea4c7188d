// Certificates that Go accepts and OpenSSL may not, which lib/testing has no reason to make.
import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto'
import * as der from '../../lib/testing/der.js'

const extension = (id, value) => der.sequence(der.oid(id), der.octets(value))
const nameOf = text => der.sequence(der.set(der.sequence(der.oid('2.5.4.3'), der.text(text))))
const isAuthority = extension('2.5.29.19', der.sequence(der.yes()))
const forLoopback = extension('2.5.29.17', der.sequence(der.implicit(7, Buffer.of(127, 0, 0, 1))))

export const netscapeClient = extension('2.16.840.1.113730.1.1', der.bits(Buffer.of(0b1000_0000), 7))
export const onlyNonRepudiation = extension('2.5.29.15', der.bits(Buffer.of(0b0100_0000), 6))
export const keyId = byte => extension('2.5.29.14', der.octets(Buffer.alloc(20, byte)))
export const issuerKeyId = byte => extension('2.5.29.35', der.sequence(der.implicit(0, Buffer.alloc(20, byte))))

export const rsa = modulusLength => generateKeyPairSync('rsa', { modulusLength })
export const ec = () => generateKeyPairSync('ec', { namedCurve: 'P-256' })

/** An authority, or with `issuer` a certificate for 127.0.0.1 and for a client. */
export function certify({ name, issuer, keys = ec(), extensions = [] }) {
  const signer = issuer?.keys ?? keys
  const algorithm =
    signer.privateKey.asymmetricKeyType === 'rsa'
      ? der.sequence(der.oid('1.2.840.113549.1.1.11'), Buffer.of(5, 0))
      : der.sequence(der.oid('1.2.840.10045.4.3.2'))
  const body = der.sequence(
    der.explicit(0, der.integer(Buffer.of(2))),
    der.integer(Buffer.of(issuer ? 2 : 1)),
    algorithm,
    nameOf(issuer?.name ?? name),
    der.sequence(...[-1, 1].map(days => der.time(new Date(Date.now() + days * 86_400_000)))),
    nameOf(name),
    keys.publicKey.export({ type: 'spki', format: 'der' }),
    der.explicit(3, der.sequence(issuer ? forLoopback : isAuthority, ...extensions)),
  )
  const signed = der.sequence(body, algorithm, der.bits(sign('sha256', body, signer.privateKey)))
  const key = keys.privateKey.export({ type: 'pkcs8', format: 'pem' })
  return { name, keys, key, cert: new X509Certificate(signed).toString() }
}

/** A server's certificate and key, and its authority's certificate. */
export function chain({ authority, server } = {}) {
  const issuer = certify({ name: 'authority', ...authority })
  const { cert, key } = certify({ name: 'server', issuer, ...server })
  return { ca: issuer.cert, cert, key }
}
