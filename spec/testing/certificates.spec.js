import { X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import tls from 'node:tls'
import t from 'tap'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { time } from '../../lib/testing/der.js'

const root = createAuthority({ commonName: 'root' })
const intermediate = createAuthority({ commonName: 'intermediate', parent: root })
const hosts = ['api.example', '127.0.0.1', '::1', 'fd00::a:0', '::ffff:10.0.0.1', '1:2:3:4:5:6:7:8']
const serving = issueCertificate(intermediate, { commonName: 'server', hosts })
const user = issueCertificate(root, { commonName: 'zoë', organizations: ['ops', 'dev'] })

async function handshake(t, options) {
  const identity = { key: serving.key, cert: serving.cert + intermediate.cert }
  const server = tls.createServer({ ...identity, ca: root.cert, requestCert: true })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const client = tls.connect({ host: '127.0.0.1', port: server.address().port, ca: root.cert, ...user, ...options })
  t.teardown(() => void (client.destroy(), server.close()))
  const [[peer]] = await Promise.all([once(server, 'secureConnection'), once(client, 'secureConnect')])
  return peer.on('error', () => {})
}

t.test('both ends verify through an intermediate, and the server sees the user and groups', async t => {
  const peer = await handshake(t, { servername: 'api.example' })
  t.ok(peer.authorized)
  t.strictSame({ ...peer.getPeerCertificate().subject }, { O: ['ops', 'dev'], CN: 'zoë' })
})

for (const [claim, options, code] of [
  ['another name is refused', { servername: 'other.example' }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ['another authority is refused', { ca: createAuthority({ commonName: 'root' }).cert }, /UNABLE_TO_GET_ISSUER/],
]) {
  t.test(claim, t => t.rejects(handshake(t, options), { code }))
}

t.test('addresses of both families are named, and no others', async t => {
  const cert = new X509Certificate(serving.cert)
  for (const address of hosts.slice(1)) t.equal(cert.checkIP(address), address)
  t.equal(cert.checkIP('fd00::a'), undefined)
})

t.test('only authorities may sign', async t => {
  const isAuthority = ({ cert }) => new X509Certificate(cert).ca
  t.strictSame([root, intermediate, serving, user].map(isAuthority), [true, true, false, false])
})

t.test('years take four digits from 2050', async t => {
  t.equal(time(new Date('2049-12-31T23:59:59Z')).toString('latin1'), '\x17\x0d491231235959Z')
  t.equal(time(new Date('2050-01-01T00:00:00Z')).toString('latin1'), '\x18\x0f20500101000000Z')
})
