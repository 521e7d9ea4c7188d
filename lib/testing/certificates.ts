import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto'
import { isIPv4, isIPv6 } from 'node:net'
import * as der from './der.js'

/** Both are PEM. `cert` is one certificate: to present a chain, append the issuer's. */
export interface Certified {
  cert: string
  key: string
}

interface Subject {
  commonName: string
  organizations?: string[]
}

const oids = {
  commonName: '2.5.4.3',
  organization: '2.5.4.10',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  serverAuth: '1.3.6.1.5.5.7.3.1',
  clientAuth: '1.3.6.1.5.5.7.3.2',
}

const dayMs = 86_400_000

/** A root authority, or with `parent` an intermediate one. */
export function createAuthority({ commonName, parent }: { commonName: string; parent?: Certified }): Certified {
  const signsCertificates = der.bits(Buffer.of(0b1000_0110), 1)
  return certify({ commonName }, parent, [
    extension(oids.basicConstraints, der.sequence(der.yes()), { critical: true }),
    extension(oids.keyUsage, signsCertificates, { critical: true }),
  ])
}

/** A certificate for a client, and for a server when `hosts` lists its names and addresses. */
export function issueCertificate(authority: Certified, options: Subject & { hosts?: string[] }): Certified {
  const { hosts = [] } = options
  const signsHandshakes = der.bits(Buffer.of(0b1000_0000), 7)
  return certify(options, authority, [
    extension(oids.basicConstraints, der.sequence(), { critical: true }),
    extension(oids.keyUsage, signsHandshakes, { critical: true }),
    extension(oids.extendedKeyUsage, der.sequence(der.oid(oids.serverAuth), der.oid(oids.clientAuth))),
    ...(hosts.length > 0 ? [extension(oids.subjectAltName, der.sequence(...hosts.map(alternativeName)))] : []),
  ])
}

function certify(subject: Subject, issuer: Certified | undefined, extensions: Buffer[]): Certified {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  const issuerCert = issuer && new X509Certificate(issuer.cert)
  const algorithm = der.sequence(der.oid(oids.ecdsaWithSha256))
  const name = distinguishedName(subject)
  const body = der.sequence(
    der.explicit(0, der.integer(Buffer.of(2))),
    // The first byte keeps the serial number positive and in its shortest form.
    der.integer(Buffer.concat([Buffer.of(1), randomBytes(15)])),
    algorithm,
    issuerCert ? subjectOf(issuerCert) : name,
    der.sequence(der.time(new Date(Date.now() - dayMs)), der.time(new Date(Date.now() + 365 * dayMs))),
    name,
    publicKey.export({ type: 'spki', format: 'der' }),
    der.explicit(
      3,
      der.sequence(
        ...extensions,
        extension(oids.subjectKeyId, der.octets(keyId(publicKey))),
        extension(oids.authorityKeyId, der.sequence(der.implicit(0, keyId(issuerCert?.publicKey ?? publicKey)))),
      ),
    ),
  )
  const key = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString()
  const signed = der.sequence(body, algorithm, der.bits(sign('sha256', body, issuer?.key ?? key)))
  return { cert: new X509Certificate(signed).toString(), key }
}

function distinguishedName({ commonName, organizations = [] }: Subject): Buffer {
  const part = (type: string, value: string): Buffer => der.set(der.sequence(der.oid(type), der.text(value)))
  return der.sequence(...organizations.map(each => part(oids.organization, each)), part(oids.commonName, commonName))
}

// Go matches an issuer to its subject byte for byte, so the name is copied and not written again.
function subjectOf(cert: X509Certificate): Buffer {
  return der.children(der.children(cert.raw)[0]!)[5]!
}

function keyId(publicKey: KeyObject): Buffer {
  const encoded = publicKey.export({ type: 'spki', format: 'der' })
  return createHash('sha256').update(encoded).digest().subarray(0, 20)
}

function extension(id: string, value: Buffer, { critical = false } = {}): Buffer {
  return der.sequence(der.oid(id), ...(critical ? [der.yes()] : []), der.octets(value))
}

function alternativeName(host: string): Buffer {
  if (isIPv4(host)) return der.implicit(7, Buffer.from(host.split('.').map(Number)))
  if (isIPv6(host)) return der.implicit(7, ipv6Bytes(host))
  return der.implicit(2, Buffer.from(host))
}

function ipv6Bytes(address: string): Buffer {
  // URL rewrites a dotted tail as hexadecimal groups.
  const halves = new URL(`http://[${address}]`).hostname.slice(1, -1).split('::')
  const [head = '', tail = ''] = halves.map(half => half.replace(/(\w+):?/g, (_, hex: string) => hex.padStart(4, '0')))
  return Buffer.from(head.padEnd(32 - tail.length, '0') + tail, 'hex')
}
