import fc from 'fast-check'
import { Assembler } from 'stream-json/core/assembler.js'
import { jsonParser } from 'stream-json/core/parser.js'
import { defaultLimits } from '../../lib/api/limits.js'
import { FrameDecoder } from '../../lib/wire/frames.js'
import { ListDecoder } from '../../lib/wire/list.js'

export const bytesOf = text => new TextEncoder().encode(text)

export function inPieces(bytes, size) {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) => bytes.subarray(i * size, (i + 1) * size))
}

/** The text whole, byte by byte, and cut in two at every offset. */
export function everyChunking(text) {
  const bytes = Buffer.from(text)
  const halves = Array.from(bytes, (_, at) => [bytes.subarray(0, at), bytes.subarray(at)])
  return [[bytesOf(text)], inPieces(bytes, 1), ...halves]
}

export function decodeFrames(chunks, { limits, ...options } = {}) {
  const decoder = new FrameDecoder({ ...defaultLimits, ...limits }, options)
  const frames = []
  try {
    for (const chunk of chunks) decoder.push(chunk, frames)
    return { frames, pending: decoder.pending }
  } catch (error) {
    return { frames, error }
  }
}

export function decodeList(chunks, { limits, ...options } = {}) {
  const decoder = new ListDecoder({ ...defaultLimits, ...limits }, options)
  try {
    const items = chunks.flatMap(chunk => decoder.push(chunk))
    decoder.end()
    return { head: decoder.head, items, objects: items.map(item => item.parse()) }
  } catch (error) {
    return { error }
  }
}

/** What stream-json alone makes of the bytes: the values before any damage, and whether all of it was sound. */
export function oracle(bytes) {
  const tokenize = jsonParser({ jsonStreaming: true, streamValues: false })
  const assembler = new Assembler()
  const values = []
  let sound = true
  try {
    for (const piece of `${Buffer.from(bytes)}\n`.split(/(?<=\})/)) {
      for (const token of tokenize(piece).values ?? []) {
        if (assembler.consume(token).done) values.push(assembler.current)
      }
    }
    tokenize(Symbol.for('object-stream.none'))
  } catch {
    sound = false
  }
  return { values, sound }
}

export function withoutManagedFields(object) {
  const copy = JSON.parse(JSON.stringify(object))
  if (copy.metadata) delete copy.metadata.managedFields
  return copy
}

/** `WIRE_RUNS` and `WIRE_SEED` make a longer or another search. A long one needs `--timeout` too. */
export function check(t, claim, ...arbitrariesAndPredicate) {
  const settings = { seed: Number(process.env.WIRE_SEED ?? 1), numRuns: Number(process.env.WIRE_RUNS ?? 400) }
  t.doesNotThrow(() => fc.assert(fc.property(...arbitrariesAndPredicate), settings), claim)
}

const awkward = ['"', '\\', '{', '}', '[', ']', ',', ':', '\n', ' ', 'é', '€', '😀', '\ufeff', 'a', '"managedFields":[']
const text = fc.oneof(fc.string({ unit: fc.constantFrom(...awkward) }), fc.string({ unit: 'binary', maxLength: 4 }))
const names = ['metadata', 'managedFields', 'name', 'namespace', 'uid', 'resourceVersion', 'items', 'object']
const key = fc.oneof(fc.constantFrom(...names, '__proto__'), text)
const objectOf = value => fc.array(fc.tuple(key, value), { maxLength: 3 }).map(Object.fromEntries)
const { json } = fc.letrec(tie => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.constantFrom(null, true, false, 0, -1.5e-7, 1e21), fc.integer()),
    fc.array(tie('json'), { maxLength: 3 }),
    objectOf(tie('json')),
  ),
}))

/** Mostly these members, in any order, among any others. */
export function shuffled(members) {
  return fc
    .tuple(objectOf(json), fc.record(members))
    .map(([others, known]) => Object.entries({ ...others, ...known }))
    .chain(entries => fc.shuffledSubarray(entries, { minLength: entries.length - 1 }))
    .map(Object.fromEntries)
}

const word = fc.oneof({ weight: 12, arbitrary: fc.stringMatching(/^[a-z0-9é]{1,6}$/) }, json)
const managedFields = fc.oneof({ weight: 4, arbitrary: fc.array(json, { maxLength: 3 }) }, json)
export const anyObject = shuffled({
  metadata: shuffled({ name: word, namespace: word, uid: word, resourceVersion: word, managedFields }),
  spec: json,
  status: json,
})

/** Ways to write one value. */
export const anyWriter = fc.constantFrom(
  value => JSON.stringify(value),
  value => JSON.stringify(value),
  value => JSON.stringify(value, null, 2),
  value => JSON.stringify(value, null, '\t').replaceAll('\n', '\r'),
  value => JSON.stringify(value).replace(/"(managedFields|namespace)":/g, (_, name) => `"${escapeFirst(name)}":`),
)
const escapeFirst = name => `\\u00${name.charCodeAt(0).toString(16)}${name.slice(1)}`

/** Ways to cut bytes into chunks, of Node's kind or the plain one. */
export const anyChunker = fc
  .tuple(fc.array(fc.oneof(fc.nat(8), fc.nat(600)), { maxLength: 40, size: 'max' }), fc.boolean())
  .map(([sizes, plain]) => bytes => {
    const all = plain ? bytes : Buffer.from(bytes)
    let at = 0
    return [...sizes, Infinity].map(size => all.subarray(at, (at += size)))
  })

/** Ways to drop, add or change a few bytes. */
export const anyDamage = fc
  .array(fc.tuple(fc.noBias(fc.nat()), fc.nat(3), fc.constantFrom('', '\0', '1', ...awkward)), {
    minLength: 1,
    maxLength: 3,
  })
  .map(edits => bytes => {
    const damaged = [...bytes]
    for (const [at, dropped, added] of edits) damaged.splice(at % (damaged.length + 1), dropped, ...bytesOf(added))
    return Uint8Array.from(damaged)
  })
