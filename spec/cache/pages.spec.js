import t from 'tap'
import { Pages, Slot } from '../../lib/cache/packed/pages.js'
import { Random } from '../../scripts/simulate/random.js'

const sizes = {
  'one size': () => 2000,
  'mixed sizes': random => random.between(200, 4000),
  'a few large ones': random => (random.chance(0.01) ? 100_000 : 300),
  'sizes that shrink': (random, turnover) => random.between(20, 20 + (4000 >> turnover)),
}
const orders = {
  'in order': (_, step, count) => step % count,
  'at random': (random, _, count) => random.between(0, count - 1),
  'in a busy tenth': (random, _, count) => 10 * random.between(0, count / 10 - 1),
}

const count = 2000
const sum = numbers => numbers.reduce((total, number) => total + number, 0)

/** Weighs a store from outside: every buffer that a live slot is in, and two spares as large as the largest. */
function overheadOf(slots) {
  const lengths = [...new Set(slots.map(slot => slot.bytes.buffer))].map(buffer => buffer.byteLength)
  return (sum(lengths) + 2 * Math.max(...lengths)) / sum(slots.map(slot => slot.size))
}

function filled(sizeOf, random) {
  const pages = new Pages()
  const slots = Array.from({ length: count }, () => new Slot())
  const contents = new Map()
  const write = (slot, turnover) => {
    const bytes = Buffer.alloc(sizeOf(random, turnover), String(random.next()))
    contents.set(slot, bytes)
    pages.write(slot, [bytes.subarray(0, 7), bytes.subarray(7)])
  }
  for (const slot of slots) write(slot, 0)
  return { pages, slots, write, damaged: some => some.filter(slot => !contents.get(slot).equals(slot.bytes)).length }
}

for (const [sizesName, sizeOf] of Object.entries(sizes)) {
  for (const [orderName, choose] of Object.entries(orders)) {
    t.test(`${sizesName}, replaced ${orderName}: intact and within 1.5 times, through ten turnovers`, async t => {
      const random = new Random(1, 1)
      const { slots, write, damaged } = filled(sizeOf, random)
      let worst = 0
      for (let step = 0; step < 10 * count; step++) {
        write(slots[choose(random, step, count)], Math.floor(step / count))
        if (step % 499 === 0) worst = Math.max(worst, overheadOf(slots))
      }
      t.equal(damaged(slots), 0)
      t.ok(worst <= 1.5, `${worst}`)
    })
  }
}

t.test('freed pages are written again, not left to the garbage collector', async t => {
  const { slots, write } = filled(() => 2000, new Random(1, 1))
  const buffers = new Set()
  for (let step = 0; step < 10 * count; step++) {
    write(slots[step % count])
    buffers.add(slots[step % count].bytes.buffer)
  }
  const allocated = sum([...buffers].map(buffer => buffer.byteLength)) / (count * 2000)
  t.ok(allocated < 3, `${allocated} times the live bytes, for ten times as many written`)
})

t.test('a store that shrinks gives its pages up', async t => {
  const { pages, slots, damaged } = filled(sizes['mixed sizes'], new Random(1, 1))
  const kept = slots.filter((_, index) => index % 50 === 0)
  for (const slot of slots) if (!kept.includes(slot)) pages.free(slot)
  t.equal(damaged(kept), 0)
  t.ok(overheadOf(kept) <= 1.5, `${overheadOf(kept)}`)
})
