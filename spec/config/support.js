import { mkdirSync, mkdtempSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { realSurroundings } from '../../lib/config/surroundings.js'

export const base64 = text => Buffer.from(text).toString('base64')

/** A folder that lasts as long as the test. `write` replaces a file in one step, writes objects as JSON, and gives its path. */
export function scratch(t) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'kubevigil-')))
  t.teardown(() => rmSync(folder, { recursive: true, force: true }))
  const write = (name, content, mode = 0o600) => {
    const path = join(folder, name)
    const isData = typeof content === 'string' || Buffer.isBuffer(content)
    mkdirSync(dirname(path), { recursive: true })
    writeFileSync(`${path}.new`, isData ? content : JSON.stringify(content), { mode })
    renameSync(`${path}.new`, path)
    return path
  }
  return { folder, write }
}

/** A kubeconfig with one context "x", of cluster "c" and user "u". */
export function kubeconfigOf({ cluster, user, context } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'x',
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:6443', ...cluster } }],
    users: [{ name: 'u', user: { ...user } }],
    contexts: [{ name: 'x', context: { cluster: 'c', user: 'u', ...context } }],
  }
}

/** Surroundings with none of the developer's variables, files or terminal. */
export function surroundings(changes) {
  const isolated = { env: {}, serviceAccountFolder: '/nonexistent', stdinIsTerminal: () => false }
  return { ...realSurroundings(), ...isolated, ...changes }
}

/** The error that `work` ends with. */
export async function failureOf(work) {
  try {
    await (typeof work === 'function' ? work() : work)
  } catch (error) {
    return error
  }
  throw new Error('It should have failed.')
}
