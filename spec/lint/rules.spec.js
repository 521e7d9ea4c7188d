import { join } from 'node:path'
import { ESLint } from 'eslint'
import t from 'tap'
import ts from 'typescript-eslint'
import { root } from '../../scripts/build/entries.js'

const eslint = new ESLint({
  cwd: root,
  // These rules need no types, and the files below do not exist.
  overrideConfig: ts.configs.disableTypeChecked,
  ruleFilter: ({ ruleId }) => /^(kubevigil\/|no-restricted-)/.test(ruleId),
})

async function complaints(path, code) {
  const [{ messages }] = await eslint.lintText(code, { filePath: join(root, path) })
  return messages.map(({ message }) => message)
}

t.test('the layout is held', async t => {
  const portable = 'lib/transport/portable/new.ts'
  const later = 'api may not import wire, which comes later.'
  const rows = [
    ['lib/watch/events/new.ts', "import '../../wire/frames.js'", []],
    ['lib/transport/new.ts', "import './portable/fetch.js'\nimport 'node:net'\nBuffer.of()", []],
    ['lib/api/new.ts', "import '../wire/frames.js'", [later]],
    ['lib/api/new.ts', "export type { A } from '../wire/frames.js'", [later]],
    ['lib/api/new.ts', "await import('../wire/frames.js')", [later]],
    ['lib/api/new.ts', "type A = import('../wire/frames.js').A", [later]],
    ['lib/client/new.ts', "import '../testing/index.js'", ['client must run without Node, which testing needs.']],
    ['lib/controller/new.ts', "import '../index.js'", ['controller must run without Node, which index.ts needs.']],
    ['lib/testing/new.ts', "import '../api/errors.js'", ['The embedded server shares no code with the client.']],
    ['lib/other/new.ts', "import 'yaml'", ['This file is in no part of the layout. See scripts/lint/layout.ts.']],
    ['lib/api/new.ts', "import '../../scripts/build.js'", ['../../scripts/build.js is in no part of the layout.']],
    [portable, "import '../pool.js'", ['transport/portable must run without Node, which transport needs.']],
    [portable, "import type { Socket } from 'node:net'", ['transport/portable must run without Node.']],
    [portable, "import 'net'", ['transport/portable must run without Node.']],
    [portable, 'Buffer.of()', ["Unexpected use of 'Buffer'."]],
    [portable, 'globalThis.process.exit()', ["Unexpected use of 'process'."]],
  ]
  for (const [path, code, want] of rows) t.strictSame(await complaints(path, code), want, `${path}: ${code}`)
})

t.test('an import circle is found, even one of types', async t => {
  for (const code of ["import './frames.js'", "import type { FrameDecoder } from './frames.js'"]) {
    t.strictSame(await complaints('lib/wire/bytes.ts', code), ['An import circle: frames.ts → bytes.ts.'])
  }
  t.strictSame(await complaints('lib/wire/frame-reader.ts', "import './frames.js'"), [])
  t.match(await complaints('lib/wire/bytes.ts', "import './frame-reader.js'"), [
    /^An import circle: frame-reader.ts → /,
  ])
})

t.test('an assertion that proves too little is refused', async t => {
  const rows = [
    ['t.same(a, b)', 't.strictSame(a, b)'],
    ['t.throws(f)', 't.throws(f, /why/)'],
    ['await t.rejects(p)', 'await t.rejects(p, /why/)'],
    ['t.rejects(p, /why/)', 'const pending = t.rejects(p, /why/)'],
    ['t.match(a, { sessions: [] })', 't.match(f([]), { dials: 1 })'],
    ['t.has(a, {})', 't.has(f({}), { dials: 1 })'],
    ['t.match(a, [])', 't.strictSame(a, [])'],
    ['t.ok(a.every(f))', 't.equal(a.filter(f).length, 2)'],
    ['t.ok(a.filter(f))', 't.ok(a.some(f))'],
    ['t.ok(() => a)', "t.ok(a, 'title')"],
    ["import assert from 'node:assert'", "import assert from 'node:assert/strict'"],
  ]
  for (const [weak, sound] of rows) {
    t.equal((await complaints('spec/new.spec.js', weak)).length, 1, weak)
    t.strictSame(await complaints('spec/new.spec.js', sound), [], sound)
  }
})
