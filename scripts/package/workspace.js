import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { root } from '../build/entries.js'
import { ensureInstalled } from '../build/install.js'
import { npm, run } from './run.js'

const generated = new Set(['.git', '.tap', '.tools', 'dist', 'node_modules'])

/** The path of a program from scripts/package/tools, which is installed on first use. */
export function tool(name) {
  const folder = fileURLToPath(new URL('tools', import.meta.url))
  ensureInstalled(folder)
  return join(folder, 'node_modules', '.bin', name)
}

/** A folder outside the checkout, removed on exit, where the work tree as it stands is packed and installed. */
export class Workspace {
  folder = realpathSync(mkdtempSync(join(tmpdir(), 'kubevigil-package-')))

  constructor() {
    process.on('exit', () => rmSync(this.folder, { recursive: true, force: true }))
  }

  /** The path of the tarball that `npm pack` makes. */
  async pack() {
    const source = this.#copySources('packed')
    symlinkSync(join(root, 'node_modules'), join(source, 'node_modules'))
    const { stdout } = await npm(['pack'], source)
    return join(source, stdout.trim().split('\n').at(-1))
  }

  /** The URL of a repository with one commit and nothing built. */
  async commit() {
    const cwd = this.#copySources('repository')
    const settings = ['-c', 'user.name=check', '-c', 'user.email=check@localhost', '-c', 'commit.gpgSign=false']
    for (const args of [['init'], ['add', '.'], [...settings, 'commit', '--no-verify', '-m', 'Sources']]) {
      await run('git', args, { cwd })
    }
    return `git+${pathToFileURL(cwd)}`
  }

  /** The folder of a new project that has installed `spec`, with a copy of the `programs` folder if one is given. */
  async install(name, spec, programs) {
    const project = join(this.folder, name)
    mkdirSync(project)
    writeFileSync(join(project, 'package.json'), JSON.stringify({ name, private: true, type: 'module' }))
    if (programs) cpSync(programs, project, { recursive: true })
    await npm(['install', spec], project)
    return project
  }

  #copySources(name) {
    const copy = join(this.folder, name)
    cpSync(root, copy, { recursive: true, filter: path => path === root || !generated.has(basename(path)) })
    return copy
  }
}
