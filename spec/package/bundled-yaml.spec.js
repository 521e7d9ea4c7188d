// The other specs read YAML with the whole package. Users get the cut-down copy that the build bundles.
import { build } from 'esbuild'
import fc from 'fast-check'
import t from 'tap'
import { parseYaml } from '../../lib/config/yaml.js'
import { fitPackages } from '../../scripts/build/bundled-packages.js'
import { sourceOf } from '../../scripts/build/entries.js'

const settings = { bundle: true, format: 'esm', platform: 'node', write: false, plugins: [fitPackages] }
const [{ text }] = (await build({ entryPoints: [sourceOf('config/yaml')], ...settings })).outputFiles
const bundled = await import(`data:text/javascript,${encodeURIComponent(text)}`)

function outcome(parse, source) {
  try {
    return { value: parse(source).value }
  } catch (error) {
    return { error: error.message }
  }
}

const samples = {
  'block and flow collections': 'a:\n- b: [1, {c: d}]\n  e: ~\n',
  'quoted and block scalars': "a: \"b\\tc\"\nd: 'e''f'\ng: |\n  h\n  i\nj: >-\n  k\n  l\n",
  'anchors and merges': 'a: &x {b: c}\nd:\n  <<: *x\n  e: *x\n',
  'the types of YAML 1.1': 'extension: [yes, 0x1f, 1_000, 1:30, .inf, 2001-12-14t21:59:43Z]\n',
  'binary text': 'a: !!binary |\n  aMOp\n  bGxv\n',
  'sets, pairs and ordered maps': 'a: !!set {b, c}\nd: !!pairs [e: f]\ng: !!omap [h: i]\n',
  'keys that are collections': '? [a, b]\n: c\n? {d: e}\n: f\n',
  'directives, tags and a second document': '%YAML 1.1\n%TAG ! tag:example:\n---\na: !b c # d\n---\ne: f\n',
}

for (const [name, source] of Object.entries(samples)) {
  t.test(`the bundled parser reads ${name}`, async t => {
    t.strictSame(bundled.parseYaml(source).value, parseYaml(source).value)
  })
}

t.test('damaged YAML gives the same value or the same error', async t => {
  // Not binary text: the two differ in how much bad base64 they forgive.
  const sources = Object.values(samples).filter(source => !source.includes('!!binary'))
  const edits = fc.tuple(
    fc.constantFrom(...sources),
    fc.nat(80),
    fc.nat(3),
    fc.constantFrom('', ...'\n :-?[]{}&*!|"#,'),
  )
  const damaged = fc
    .sample(edits, { seed: 1, numRuns: 600 })
    .map(([source, at, cut, added]) => source.slice(0, at) + added + source.slice(at + cut))
  const outcomes = parse => damaged.map(source => JSON.stringify([source, outcome(parse, source)]))
  t.strictSame(outcomes(bundled.parseYaml), outcomes(parseYaml))
})
