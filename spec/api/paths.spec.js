import t from 'tap'
import { pathSegment, requestTarget } from '../../lib/api/paths.js'

t.test('a name cannot leave its segment', async t => {
  for (const name of ['', '.', '..', 'a/b', '../secrets', '%2e%2e', '\ud800']) {
    t.throws(() => pathSegment('name', name), { code: 'VIGIL_INVALID_OPTION' }, JSON.stringify(name))
  }
  t.equal(pathSegment('name', 'a?b&c\nd#'), 'a%3Fb%26c%0Ad%23')
})

t.test('a query value stays one value', async t => {
  const hostile = 'a=b&watch=false#\r\nx'
  const url = new URL(requestTarget('/api', { labelSelector: hostile, skipped: undefined, n: 0 }), 'http://host')
  t.strictSame(Object.fromEntries(url.searchParams), { labelSelector: hostile, n: '0' })
})

t.test('a path cannot change the origin or climb out of a prefix', async t => {
  for (const path of ['api', '//other/api', '/\\other', '/a/../b', '/a/%2E%2e', '/a b', '/a\n', '/a#b', undefined]) {
    t.throws(() => requestTarget(path), { code: 'VIGIL_INVALID_OPTION' }, JSON.stringify(path))
  }
  t.equal(requestTarget('/a?b=1', { c: ['2', '3'] }), '/a?b=1&c=2&c=3')
})
