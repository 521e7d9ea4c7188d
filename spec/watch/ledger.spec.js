import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { Ledger, markOf } from '../../lib/watch/events/ledger.js'
import { PackedMap } from '../../lib/watch/events/packed-map.js'

t.test('a PackedMap behaves as a Map', async t => {
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.constant('\ufeff€'.repeat(300)))
  const key = fc.oneof({ weight: 5, arbitrary: fc.nat(40).map(String) }, text)
  const steps = fc.array(fc.tuple(key, fc.option(text, { freq: 3 })), { maxLength: 300, size: 'max' })
  const agrees = steps => {
    const packed = new PackedMap()
    const model = new Map()
    for (const [key, value] of steps) {
      assert.equal(packed.get(key), model.get(key))
      for (const map of [packed, model]) {
        if (value === null) map.delete(key)
        else map.set(key, value)
      }
      assert.equal(packed.size, model.size)
    }
    assert.deepEqual(new Map(packed), model)
  }
  t.doesNotThrow(() => fc.assert(fc.property(steps, agrees), { seed: 1, numRuns: 200 }))
})

t.test("a PackedMap's snapshot stays as it was, whatever is set or deleted later", async t => {
  const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }))
  const steps = fc.array(fc.tuple(fc.nat(20).map(String), fc.option(text, { freq: 3 })), {
    maxLength: 100,
    size: 'max',
  })
  const holds = steps => {
    const packed = new PackedMap()
    const taken = steps.map(([key, value]) => {
      if (value === null) packed.delete(key)
      else packed.set(key, value)
      return { batches: packed.snapshot(3, Array.of), entries: [...packed] }
    })
    for (const { batches, entries } of taken) assert.deepEqual([...batches].flat(), entries)
  }
  t.doesNotThrow(() => fc.assert(fc.property(steps, holds), { seed: 1, numRuns: 100 }))
})

t.test('a ledger too large for the heap still finds exactly what a list left out', async t => {
  const keys = Array.from({ length: 50_000 }, (_, index) => `team-${index % 7}/pod-${index}`)
  const ledger = new Ledger()
  for (const key of keys) ledger.set(key, markOf(key, '1'))

  ledger.beginList()
  for (const key of keys.slice(20_000, 40_000)) ledger.set(key, markOf(key, 'abandoned'))
  ledger.beginList()
  const gone = keys.filter(key => key.endsWith('00'))
  const kept = keys.filter(key => !key.endsWith('00')).reverse()
  for (const key of kept) ledger.set(key, markOf(key, '2'))

  const inferred = []
  for (const key of ledger.unseenKeys()) {
    inferred.push(key)
    ledger.set(key, undefined)
  }
  t.strictSame(inferred.sort(), gone.sort())
  t.equal(ledger.size, kept.length)
  t.equal(ledger.snapshot().flatMap(part => [...part].flat()).length, kept.length)
  t.equal(kept.filter(key => ledger.get(key) === markOf(key, '2')).length, kept.length)
  t.not(kept.length, 0)
})
