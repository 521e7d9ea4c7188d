// It does not import the guards, so it also fails under a runner that leaves them out.
import t, { Test } from 'tap'

/** Runs assertions in a test that reports to nobody. */
async function passes(assertions) {
  const trial = new Test({ name: 'trial' })
  await assertions(trial)
  const passing = trial.passing()
  trial.end()
  return passing
}

const fail = () => {
  throw Object.assign(new Error('Something broke.'), { code: 'VIGIL_CONNECTION_LOST' })
}

t.test('what tap would let through fails, and the exact form passes', async t => {
  const rows = [
    ['match', [[1, 2], [1]], [[1], [Number]]],
    ['has', [{ list: [{ a: 1 }] }, { list: [] }], [{ list: [{ a: 1, b: 2 }] }, { list: [{ a: 1 }] }]],
    ['hasStrict', [{ set: new Set([1]) }, { set: new Set() }], [{ set: new Set([1]) }, { set: new Set([1]) }]],
    ['has', [{ headers: { a: 'b' } }, { headers: {} }], [{ headers: {}, more: 1 }, { headers: {} }]],
    ['match', [{ phase: 'relisting' }, { phase: 'listing' }], [{ phase: 'relisting' }, { phase: /listing/ }]],
    ['match', [{ count: '0' }, { count: 0 }], ['a whole text', 'whole']],
    ['match', [{}, { staleSince: null }], [{ staleSince: null }, { staleSince: null }]],
    ['notMatch', [undefined, /secret/], ['text', /secret/]],
    ['throws', [fail, 'broke'], [fail, { message: 'broke' }]],
    ['rejects', [fail, undefined], [fail, /broke/]],
    ['rejects', [fail, { code: 'VIGIL_CONNECT' }], [fail, { code: 'VIGIL_CONNECTION_LOST' }]],
  ]
  for (const [index, [name, lenient, exact]] of rows.entries()) {
    const outcomes = [await passes(t => t[name](...lenient)), await passes(t => t[name](...exact))]
    t.strictSame(outcomes, [false, true], `row ${index}: t.${name}`)
  }
})
