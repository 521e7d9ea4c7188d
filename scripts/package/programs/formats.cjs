// Loads each entry point named in the arguments in both formats.
const assert = require('node:assert/strict')

async function check(specifiers) {
  const formats = [specifiers.map(require), await Promise.all(specifiers.map(specifier => import(specifier)))]
  const [required, imported] = formats.map(modules => modules.map(module => Object.keys(module).sort()))
  assert.deepEqual(required, imported)
  for (const modules of formats) {
    const seen = new Map()
    const classes = modules.flatMap(Object.entries).filter(([, value]) => String(value).startsWith('class'))
    for (const [name, value] of classes) {
      assert.equal(seen.get(name) ?? value, value, `The entry points have different copies of ${name}.`)
      assert.equal(value.name, name)
      seen.set(name, value)
    }
    assert(classes.length > seen.size)
  }
  const [[cjs], [esm]] = formats
  assert.notEqual(cjs.VigilError, esm.VigilError)
  assert(new cjs.VigilError('VIGIL_CLOSED', '') instanceof esm.VigilError)
}

check(process.argv.slice(2))
