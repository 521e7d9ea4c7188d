import t from 'tap'
import { lazyImport } from '../../lib/transport/dial/lazy-import.js'

// What esbuild turns an import() into, in a bundle of one file.
const bundled = body => () => Promise.resolve().then(body)

t.test('a bundled package finds require, and no code before or after it does', async t => {
  const seen = []
  const look = () => seen.push(typeof globalThis.require)
  queueMicrotask(look)
  const loading = lazyImport(bundled(() => globalThis.require('node:net').isIP('::1')))
  queueMicrotask(look)
  t.equal(await loading, 6)
  t.strictSame(seen, ['undefined', 'undefined'])
})

t.test('a package that fails to load leaves no require behind', async t => {
  await t.rejects(lazyImport(bundled(() => globalThis.require('node:nonesuch'))), /nonesuch/)
  t.notOk('require' in globalThis)
})

t.test("the program's own require is left alone", async t => {
  const own = (globalThis.require = () => {})
  t.teardown(() => delete globalThis.require)
  t.equal(await lazyImport(bundled(() => globalThis.require)), own)
  t.equal(globalThis.require, own)
})
