import t from 'tap'
import { readFailure, readText } from '../../lib/api/body.js'
import { VigilError } from '../../lib/api/errors.js'
import { resolveLimits } from '../../lib/api/limits.js'
import { frameError, httpError } from '../../lib/api/status.js'

const status = fields => JSON.stringify({ kind: 'Status', ...fields })

t.test('the code decides, never the text', async t => {
  t.equal(httpError(410, 'anything').code, 'VIGIL_EXPIRED')
  t.equal(frameError({ code: 500, message: 'too old resource version' }).code, 'VIGIL_SERVER')
  t.equal(httpError(504, status({ message: 'Too large resource version' })).code, 'VIGIL_SERVER')
  t.equal(
    httpError(504, status({ details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } })).code,
    'VIGIL_FUTURE_VERSION',
  )
  t.equal(frameError({ code: '410', message: 5, details: { causes: 1 } }).code, 'VIGIL_SERVER')
})

t.test('Retry-After comes from the header, else from the Status', async t => {
  const body = status({ details: { retryAfterSeconds: 3 } })
  t.strictSame(
    ['7', undefined, 'soon'].map(header => httpError(429, body, header).retryAfterMs),
    [7000, 3000, 3000],
  )
  t.ok(httpError(503, '', 'Fri, 01 Jan 2100 00:00:00 GMT').retryAfterMs > 0)
})

t.test("a server's text cannot drive a terminal", async t => {
  t.match(httpError(502, '<b>\x1b[2J\nBad</b>').message, '502: <b> [2J Bad</b>.')
})

t.test('an endless body meets its cap', async t => {
  async function* endless() {
    for (;;) yield Buffer.from('xxxxxxx')
  }
  const limits = resolveLimits({ maxErrorBodyBytes: 10, maxBodyBytes: 100 })
  t.equal((await readFailure({ status: 500, headers: {} }, endless(), limits)).status.message, 'x'.repeat(10))
  await t.rejects(readText(endless(), limits), { code: 'VIGIL_LIMIT', message: /maxBodyBytes/ })
  t.throws(() => resolveLimits({ maxBodyBytes: 0 }), { code: 'VIGIL_INVALID_OPTION' })
})

t.test('instanceof holds across copies of the class, and still tells subclasses apart', async t => {
  const copy = await import('kubevigil/core')
  class Mine extends VigilError {}
  t.ok(new copy.VigilError('VIGIL_IDLE', '') instanceof VigilError)
  t.notOk(new VigilError('VIGIL_IDLE', '') instanceof Mine)
  t.notOk(new Error() instanceof VigilError)
})
