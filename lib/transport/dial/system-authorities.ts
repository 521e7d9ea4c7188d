import { readdirSync, readFileSync, statSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import tls from 'node:tls'
import { certificateBlocks } from '../../config/pem.js'

// Where Linux distributions and the BSDs keep their authorities. Of the bundles, the first that exists counts.
const systemBundles = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/tls/cacert.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/usr/local/etc/ssl/cert.pem',
  '/etc/ssl/cert.pem',
]
const systemFolders = ['/etc/ssl/certs', '/etc/pki/tls/certs']
const maxBundleBytes = 8 * 1024 * 1024

/** Whom to trust when no authority is given: those that the runtime trusts, and those that kubectl would. */
export function defaultAuthorities(
  env: Readonly<Record<string, string | undefined>> = process.env,
  usual = { bundles: systemBundles, folders: systemFolders },
): string[] {
  const bundles = env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : usual.bundles
  const folders = env.SSL_CERT_DIR?.split(delimiter).filter(Boolean) ?? []
  const files = (folders.length > 0 ? folders : usual.folders).flatMap(folder =>
    orNone(() => readdirSync(folder).map(name => join(folder, name))),
  )
  // These two keep their authorities behind an API.
  const hasKeychain = process.platform === 'darwin' || process.platform === 'win32'
  const all = [
    ...runtimeAuthorities(env),
    ...(hasKeychain ? listedByRuntime('system') : []),
    ...(bundles.map(readAuthorities).find(found => found.length > 0) ?? []),
    ...files.flatMap(readAuthorities),
  ]
  // Most come three or four times over, and parsing each is what costs.
  return [...new Map(all.map(pem => [pem.replace(/\s/g, ''), pem])).values()]
}

/** Naming any authority drops the runtime's own, so they have to be named too. */
function runtimeAuthorities(env: Readonly<Record<string, string | undefined>>): readonly string[] {
  const listed = listedByRuntime('default')
  if (listed.length > 0) return listed
  const shunsBundled = [...process.execArgv, env.NODE_OPTIONS].join().includes('--use-openssl-ca')
  const extra = [env.NODE_EXTRA_CA_CERTS, env.DENO_CERT].flatMap(file => (file ? readAuthorities(file) : []))
  return [...(shunsBundled ? [] : tls.rootCertificates), ...extra]
}

/** Empty before Node 22.15. */
function listedByRuntime(store: 'default' | 'system'): string[] {
  const newer = tls as { getCACertificates?(store: string): string[] }
  return orNone(() => newer.getCACertificates?.(store) ?? [])
}

function readAuthorities(file: string): string[] {
  return orNone(() => {
    const stats = statSync(file)
    return stats.isFile() && stats.size <= maxBundleBytes ? certificateBlocks(readFileSync(file, 'latin1')) : []
  })
}

/** A source that is missing, or that a sandbox forbids, adds no trust. */
function orNone(read: () => string[]): string[] {
  try {
    return read()
  } catch {
    return []
  }
}
