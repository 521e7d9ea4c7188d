import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { defaultLimits } from '../../lib/api/limits.js'
import { isRecord } from '../../lib/api/objects.js'
import { FrameDecoder } from '../../lib/wire/frames.js'
import {
  anyChunker,
  anyDamage,
  anyObject,
  anyWriter,
  bytesOf,
  check,
  decodeFrames,
  decodeList,
  oracle,
  withoutManagedFields,
} from './support.js'

const types = ['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']
const anyFrame = fc
  .tuple(fc.constantFrom(...types), anyObject, fc.boolean())
  .map(([type, object, typeFirst]) => (typeFirst ? { type, object } : { object, type }))
const anyGap = fc.oneof({ weight: 4, arbitrary: fc.constant('\n') }, fc.constantFrom('', ' ', '\r\n', '\n\n'))
const inAscii = text => text.replace(/[^\0-~]/g, char => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
const anyFrameTexts = fc
  .tuple(
    fc.array(fc.tuple(anyFrame, anyWriter, anyGap), { minLength: 1, maxLength: 4 }),
    fc.constantFrom(String, inAscii),
  )
  .map(([frames, escape]) => frames.map(([frame, write, gap]) => [escape(write(frame)), gap]))
const anyStream = anyFrameTexts.map(texts => bytesOf(texts.flat().join('')))

const anyList = fc
  .tuple(fc.array(anyObject, { maxLength: 4 }), fc.string())
  .chain(([items, token]) => {
    const metadata = { resourceVersion: '7', continue: token }
    const members = Object.entries({ apiVersion: 'v1', kind: 'PodList', metadata, items, extra: 1.5, more: [{}] })
    return fc.tuple(fc.shuffledSubarray(members, { minLength: members.length }), anyWriter)
  })
  .map(([members, write]) => bytesOf(write(Object.fromEntries(members))))

const depthOf = value =>
  typeof value === 'object' && value !== null ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0

check(t, 'frames agree with stream-json', anyStream, anyChunker, fc.boolean(), (bytes, cut, omitManagedFields) => {
  const frames = oracle(bytes).values
  if (omitManagedFields) for (const frame of frames) frame.object = withoutManagedFields(frame.object)
  assert.deepEqual(decodeFrames(cut(bytes), { omitManagedFields }), { frames, pending: false })
})

check(t, 'a frame comes out with its last byte', anyFrameTexts, anyChunker, (texts, cut) => {
  let size = 0
  const spans = texts.map(([text, gap]) => {
    const span = { start: size, end: size + bytesOf(text).length }
    size = span.end + gap.length
    return span
  })
  const decoder = new FrameDecoder(defaultLimits)
  const frames = []
  let fed = 0
  for (const chunk of cut(bytesOf(texts.flat().join('')))) {
    decoder.push(chunk, frames)
    fed += chunk.length
    const inMidFrame = spans.some(({ start, end }) => start < fed && fed < end)
    assert.deepEqual([frames.length, decoder.pending], [spans.filter(({ end }) => end <= fed).length, inMidFrame])
  }
})

check(t, 'frame limits are exact', anyFrame, anyWriter, anyChunker, (frame, write, cut) => {
  const text = write(frame)
  const chunks = cut(bytesOf(`${text}\n${text}\n`))
  for (const [name, needed] of Object.entries({ maxDepth: depthOf(frame), maxFrameBytes: bytesOf(text).length })) {
    assert.equal(decodeFrames(chunks, { limits: { [name]: needed } }).frames.length, 2)
    const { frames, error } = decodeFrames(chunks, { limits: { [name]: needed - 1 } })
    assert.deepEqual([frames, error.code, error.message.includes(name)], [[], 'VIGIL_LIMIT', true])
  }
})

check(t, 'a damaged stream gives its good frames only', anyStream, anyDamage, anyChunker, (whole, damage, cut) => {
  const bytes = damage(whole)
  const { values, sound } = oracle(bytes)
  const firstBad = values.findIndex(value => !types.includes(value?.type) || !isRecord(value.object))
  const { frames, pending, error } = decodeFrames(cut(bytes))
  assert.deepEqual(frames, firstBad < 0 ? values : values.slice(0, firstBad))
  assert.equal(Boolean(error || pending), !sound || firstBad >= 0)
  if (error) assert.equal(error.code, 'VIGIL_BAD_RESPONSE')

  // Damage inside managedFields may be cut out unseen, so this one can get further.
  const omitting = decodeFrames(cut(bytes), { omitManagedFields: true })
  if (omitting.error) assert.equal(omitting.error.code, 'VIGIL_BAD_RESPONSE')
  assert.ok(omitting.frames.length >= frames.length)
})

check(t, 'lists agree with stream-json', anyList, anyChunker, fc.boolean(), (bytes, cut, omitManagedFields) => {
  const [{ apiVersion, kind, metadata, items }] = oracle(bytes).values
  const { head, objects } = decodeList(cut(bytes), { omitManagedFields })
  assert.deepEqual(head, { apiVersion, kind, metadata })
  assert.deepEqual(objects, omitManagedFields ? items.map(withoutManagedFields) : items)
})

let identified = 0
check(t, 'an identity is the parsed one, or none', anyList, anyChunker, (bytes, cut) => {
  for (const item of decodeList(cut(bytes)).items) {
    const identity = item.identity()
    if (!identity) continue
    identified++
    const { name, namespace, uid, resourceVersion } = item.parse().metadata
    assert.deepEqual({ namespace: undefined, ...identity }, { name, namespace, uid, resourceVersion })
  }
})
t.ok(identified > 20, 'and enough items had one for that to mean something')

check(t, 'a list cut anywhere is a lost connection', anyList, fc.noBias(fc.nat()), anyChunker, (bytes, at, cut) => {
  assert.equal(decodeList(cut(bytes.subarray(0, at % bytes.length))).error.code, 'VIGIL_CONNECTION_LOST')
})

check(t, 'a damaged list is refused, or is still right', anyList, anyDamage, anyChunker, (whole, damage, cut) => {
  const bytes = damage(whole)
  const { objects, error } = decodeList(cut(bytes))
  if (error) return assert.match(error.code, /^VIGIL_(BAD_RESPONSE|CONNECTION_LOST)$/)
  const { values, sound } = oracle(bytes)
  assert.deepEqual([sound, values.length, objects], [true, 1, values[0].items])
})
