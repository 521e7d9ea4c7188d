import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

const readJson = path => JSON.parse(readFileSync(path, 'utf8'))

/** Runs the npm that started this script, which on Windows cannot be started by its bare name. */
export function npmCommand(args) {
  const script = process.env.npm_execpath
  return script?.endsWith('npm-cli.js') ? [process.execPath, [script, ...args]] : ['npm', args]
}

function isComplete(folder) {
  const { packages } = readJson(join(folder, 'package-lock.json'))
  return Object.entries(packages).every(([path, { version, optional }]) => {
    if (path === '' || optional) return true
    const manifest = join(folder, path, 'package.json')
    return existsSync(manifest) && readJson(manifest).version === version
  })
}

/** Installs what the folder's lockfile names, unless all of it is there. It needs nothing but Node and npm. */
export function ensureInstalled(folder) {
  if (isComplete(folder)) return
  console.error(`Installing the development dependencies of ${folder}`)
  // --include wins over NODE_ENV=production. npm's output goes to stderr, since stdout may be carrying events.
  const flags = ['--include=dev', '--include=optional', '--ignore-scripts', '--no-save', '--no-audit', '--no-fund']
  const { status } = spawnSync(...npmCommand(['install', ...flags]), { cwd: folder, stdio: ['ignore', 2, 2] })
  if (status !== 0) throw new Error(`npm install failed in ${folder}. Mend what it reports above, then try again.`)
}
