// The licences of the bundled packages. Their source is bundled as it is published.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { root } from './entries.js'

const packagesFolder = join(root, 'node_modules')

export function licenceNotices(packages) {
  const notices = packages.map(name => {
    const read = file => readFileSync(join(packagesFolder, name, file), 'utf8')
    const licence = readdirSync(join(packagesFolder, name)).find(file => /^licen[cs]e/i.test(file))
    return `${name} ${JSON.parse(read('package.json')).version}\n\n${read(licence)}`
  })
  return ['The files in this folder include code from the packages below.\n', ...notices].join('\n---\n\n')
}
