import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import t from 'tap'
import { defaultLimits } from '../../lib/api/limits.js'
import { FrameDecoder } from '../../lib/wire/frames.js'
import { bytesOf, decodeFrames, decodeList, inPieces } from './support.js'

t.test('input past the default limits is refused within a 32 MB heap', async t => {
  const program = fileURLToPath(new URL('small-heap.js', import.meta.url))
  const output = execFileSync(process.execPath, ['--max-old-space-size=32', '--import=tsx', program])
  const outcomes = Object.entries(JSON.parse(output))
  t.not(outcomes.length, 0)
  for (const [input, outcome] of outcomes) {
    t.equal(outcome, `VIGIL_LIMIT ${input.startsWith('nesting') ? 'maxDepth' : 'maxFrameBytes'}`, input)
  }
})

// At these sizes, work that grew with the square of the input would outlast the test's time limit.
const object = { data: { text: '€}'.repeat(750_000) } }
const frame = { type: 'ADDED', object }
const large = [
  ['a frame', JSON.stringify(frame), chunks => decodeFrames(chunks).frames[0].object],
  ['a pretty frame', JSON.stringify(frame, null, 1), chunks => decodeFrames(chunks).frames[0].object],
  ['a list item', JSON.stringify({ items: [object] }), chunks => decodeList(chunks).objects[0]],
]
for (const [what, text, decode] of large) {
  for (const size of [1024, 10]) {
    const decoded = decode(inPieces(Buffer.from(text), size))
    t.ok(decoded.data.text === object.data.text, `${what} of 3 MB arrives in pieces of ${size} bytes`)
  }
}

t.test('a decoder between frames holds no chunk', async t => {
  setFlagsFromString('--expose-gc')
  const decoder = new FrameDecoder(defaultLimits)
  const frames = []
  const chunks = ['{"type":"ADDED",', '"object":{}}\n{"type":', '"ADDED","object":{}}'].map(text => {
    const chunk = bytesOf(text)
    decoder.push(chunk, frames)
    return new WeakRef(chunk.buffer)
  })
  await new Promise(setImmediate)
  runInNewContext('gc')()
  t.strictSame([frames.length, decoder.pending, chunks.filter(chunk => chunk.deref()).length], [2, false, 0])
})
