import { execFile } from 'node:child_process'
import { generateKeyPairSync } from 'node:crypto'
import { once } from 'node:events'
import https from 'node:https'
import module from 'node:module'
import { join } from 'node:path'
import tls from 'node:tls'
import t from 'tap'
import { createTransport } from '../../lib/index.js'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { defaultAuthorities } from '../../lib/transport/dial/system-authorities.js'
import { failureOf, scratch } from '../config/support.js'
import { certify, chain, issuerKeyId, keyId, netscapeClient, onlyNonRepudiation, rsa } from './odd-certificates.js'

/** A server that presents anything, and answers with the name in the client's certificate. */
async function serve(t, { cert, key }) {
  const options = { ciphers: 'DEFAULT@SECLEVEL=0', requestCert: true, rejectUnauthorized: false }
  const server = https.createServer(options, ({ socket }, response) =>
    response.end(socket.getPeerCertificate().subject?.CN ?? 'anonymous'),
  )
  // Given as options, early Node 20 would judge these before it lowered the security level.
  server._sharedCreds.context.setCert(cert)
  server._sharedCreds.context.setKey(key)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => void server.close())
  return `https://127.0.0.1:${server.address().port}`
}

async function ask(options, variables) {
  const realEnv = process.env
  process.env = { ...variables }
  const transport = createTransport(options)
  try {
    return await (await transport.request({ path: '/' })).text()
  } finally {
    process.env = realEnv
    await transport.close()
  }
}

t.test("with no authority given, the system's are trusted", async t => {
  const { folder, write } = scratch(t)
  const issuer = createAuthority({ commonName: 'office' })
  const other = createAuthority({ commonName: 'other' }).cert
  const server = await serve(t, issueCertificate(issuer, { commonName: 'api', hosts: ['127.0.0.1'] }))
  const damaged = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n'
  const SSL_CERT_FILE = write('bundle', `# Ours\n${damaged}${other}${issuer.cert}`.replaceAll('\n', '\r\n'))
  write('certs/any name', issuer.cert)
  write('certs/folder/ignored', other)

  t.equal(await ask({ server }, { SSL_CERT_FILE }), 'anonymous', 'SSL_CERT_FILE, past a damaged certificate')
  t.equal(await ask({ server }, { SSL_CERT_DIR: `${folder}/none::${folder}/certs` }), 'anonymous', 'SSL_CERT_DIR')
  await t.rejects(ask({ server }, { SSL_CERT_FILE: folder }), { code: 'VIGIL_TLS', message: /SSL_CERT_FILE/ })
  await t.rejects(
    ask({ server, ca: other }, { SSL_CERT_FILE }),
    { code: 'VIGIL_TLS' },
    'a given authority stands alone',
  )
  await t.rejects(ask({ server, tlsServerName: 'wrong' }, { SSL_CERT_FILE }), { code: 'VIGIL_TLS' })

  // Node reads this variable as it starts.
  const program = `import { createTransport } from '${new URL('../../lib/index.js', import.meta.url)}'
    const transport = createTransport({ server: '${server}' })
    console.log((await transport.request({ path: '/' })).status)
    await transport.close()`
  const args = [module.register ? '--import=tsx' : '--loader=tsx', '--input-type=module', '--eval', program]
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: write('extra', issuer.cert) }
  const output = await new Promise(done =>
    execFile(process.execPath, args, { env }, (error, out) => done(error ?? out)),
  )
  t.equal(output, '200\n', 'NODE_EXTRA_CA_CERTS still counts')
})

t.test("the system's store is its first bundle and its folders, and each variable replaces its own part", async t => {
  const { folder, write } = scratch(t)
  const names = ['first', 'second', 'certs/one', 'file', 'dir/one']
  const pems = names.map(commonName => createAuthority({ commonName }).cert.trim())
  for (const [index, name] of names.entries()) write(name, pems[index])
  const at = name => join(folder, name)
  const usual = { bundles: ['none', 'first', 'second'].map(at), folders: ['none', 'certs'].map(at) }
  const found = env => defaultAuthorities(env, usual).flatMap(pem => names[pems.indexOf(pem)] ?? [])
  t.strictSame(found({}), ['first', 'certs/one'])
  t.strictSame(found({ SSL_CERT_FILE: at('file') }), ['file', 'certs/one'])
  t.strictSame(found({ SSL_CERT_DIR: at('dir') }), ['first', 'dir/one'])
  t.ok(defaultAuthorities({}, usual).length >= tls.rootCertificates.length, "the runtime's own stay")
})

const refusedByOpenSsl = [
  ['nsCertType=client', { server: { extensions: [netscapeClient] } }, /nsCertType.*Reissue/],
  ['a keyUsage without signing', { server: { extensions: [onlyNonRepudiation] } }, /keyUsage.*digitalSignature/],
  ["the authority's own subject", { server: { name: 'authority' } }, /same subject as its authority.*Reissue/],
  [
    'key identifiers that differ',
    { authority: { extensions: [keyId(1)] }, server: { extensions: [issuerKeyId(2)] } },
    /authorityKeyIdentifier.*reissue/,
  ],
  // Node 20 takes 1024 bits and Node 24 does not. None takes 768.
  ["an authority's short key", { authority: { keys: rsa(768) } }, /CA certificate key too weak.*2048 bits/],
  ["a server's short key", { server: { keys: rsa(800) } }, /EE certificate key too weak.*2048 bits/],
]
for (const [what, oddity, message] of refusedByOpenSsl) {
  t.test(`${what} is VIGIL_TLS, naming the property and the remedy`, async t => {
    const { ca, ...serving } = chain(oddity)
    const server = await serve(t, serving)
    t.match(await failureOf(ask({ server, ca })), { code: 'VIGIL_TLS', message })
    t.equal(await ask({ server, insecureSkipTlsVerify: true }), 'anonymous', 'the server itself is well')
  })
}

t.test("a client's short key is named as the client's", async t => {
  const { ca, ...serving } = chain()
  const { cert, key } = certify({ name: 'me', keys: rsa(768) })
  const error = await failureOf(ask({ server: await serve(t, serving), ca, cert, key }))
  t.match(error, { code: 'VIGIL_TLS', message: /client certificate.*2048 bits/ })
})

t.test('a key is read by its contents, whatever its label', async t => {
  const { ca, ...serving } = chain()
  const server = await serve(t, serving)
  const issuer = certify({ name: 'clients' })
  const encodings = [
    [generateKeyPairSync('ed25519'), ['pkcs8']],
    [issuer.keys, ['pkcs8', 'sec1']],
    [rsa(2048), ['pkcs8', 'pkcs1']],
  ]
  for (const [keys, types] of encodings) {
    const { cert } = certify({ name: 'me', issuer, keys })
    for (const type of types) {
      for (const label of ['', 'ED25519 ', 'RSA ', 'EC ', 'ECDSA ']) {
        const key = keys.privateKey
          .export({ type, format: 'pem' })
          .replace(/(BEGIN|END) .*PRIVATE/g, `$1 ${label}PRIVATE`)
        const what = `${keys.privateKey.asymmetricKeyType} in ${type} as ${label}PRIVATE KEY`
        t.equal(await ask({ server, ca, cert, key }), 'me', what)
      }
    }
  }
  const key = issuer.keys.publicKey.export({ type: 'spki', format: 'pem' }).replaceAll('PUBLIC', 'PRIVATE')
  await t.rejects(ask({ server, ca, cert: issuer.cert, key }), /not a PEM private key/, 'a public key is none')
})
