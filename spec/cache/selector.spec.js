import t from 'tap'
import { compileSelector } from '../../lib/cache/selector.js'

const labels = { app: 'web', 'example.com/tier': '3', empty: '', in: 'in' }
const matching = [
  '',
  ' ',
  'app',
  '!gone',
  '! constructor',
  'app=web',
  'app == web',
  'app!=db',
  'gone!=x',
  'app in (db, web)',
  'app notin (db)',
  'gone notin (x)',
  'empty=',
  'empty=,app',
  'empty in ()',
  'empty in (a,)',
  'example.com/tier>2',
  'example.com/tier < 10',
  'in in (in)',
]
const failing = [
  'gone',
  '!app',
  'app=db',
  'app!=web',
  'gone=',
  'gone in ()',
  'app notin (web)',
  'app>1',
  'gone<1',
  'example.com/tier>3',
  'app,gone',
]
const invalid = [
  ',',
  'app,',
  '=a',
  'app=a=b',
  'app in',
  'app in (a',
  'app in a',
  'app web',
  '!app=web',
  'app>x',
  'app>',
  '-a',
  'a/b/c',
  'A.com/b',
  '/a',
  'app=a/b',
  `${'k'.repeat(64)}`,
  'a||b',
]

t.test('the label selector grammar', async t => {
  for (const selector of matching) t.equal(compileSelector(selector)(labels), true, `"${selector}" matches`)
  for (const selector of failing) t.equal(compileSelector(selector)(labels), false, `"${selector}" does not`)
  for (const selector of invalid)
    t.throws(() => compileSelector(selector), { code: 'VIGIL_INVALID_OPTION' }, `"${selector}" is refused`)
  t.equal(compileSelector('a!=b')(undefined), true, 'an object may have no labels')
})
