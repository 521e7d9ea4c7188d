import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { defaultLimits } from '../lib/api/limits.js'
import { watchRules } from '../lib/watch/open.js'

const root = fileURLToPath(new URL('..', import.meta.url))
const read = path => readFileSync(join(root, path), 'utf8')
const filesIn = (folder, ending) =>
  readdirSync(join(root, folder), { recursive: true }).flatMap(name =>
    name.endsWith(ending) ? join(folder, name) : [],
  )
const pages = ['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')]

t.test('every code block is the text of an example', async t => {
  for (const page of pages) {
    const text = read(page)
    const blocks = [...text.matchAll(/(?:<!-- example: (\S+) -->\s*)?```(?:js|ts|yaml)\n([^]*?)```/g)]
    t.equal(blocks.length, text.split('<!-- example:').length - 1, `${page} has a marker for each block`)
    for (const [, name, code] of blocks) t.equal(code, name && read(`docs/examples/${name}`), `${page}: ${name}`)
  }
})

t.test('every example is named by a spec, or imported by another', async t => {
  const specs = filesIn('spec', '.spec.js').map(read).join('\n')
  const examples = filesIn('docs/examples', '.ts').map(read).join('\n')
  for (const name of readdirSync(join(root, 'docs/examples'))) {
    const isNamed = specs.includes(`'${name}'`) || specs.includes(`examples/${name}`)
    t.ok(isNamed || examples.includes(`from './${name}'`), name)
  }
})

t.test('every link leads somewhere', async t => {
  const anchorOf = heading =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-')
  for (const page of pages) {
    for (const [link, file, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)/g)) {
      const target = file ? join(dirname(page), file) : page
      const headings = () => [...read(target).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => anchorOf(heading))
      t.ok(existsSync(join(root, target)) && (!anchor || headings().includes(anchor)), `${page}: ${link}`)
    }
  }
})

t.test('the reference is complete', async t => {
  const missing = (page, names) => names.filter(name => !read(page).includes(`\`${name}\``))
  t.strictSame(missing('docs/errors.md', read('lib/api/errors.ts').match(/VIGIL_\w+/g)), [])
  t.strictSame(missing('docs/errors.md', Object.keys(defaultLimits)), [])
  t.strictSame(missing('docs/watching.md', Object.keys(watchRules)), [])
  t.strictSame(
    filesIn('docs', '.md').filter(page => !read('README.md').includes(`(${page})`)),
    [],
  )
})
