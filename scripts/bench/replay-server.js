// Serves ready-made bytes as fast as a client takes them, where a real server would be the bottleneck.
import { once } from 'node:events'
import { createSecureServer } from 'node:http2'
import { Readable } from 'node:stream'
import { createAuthority, issueCertificate } from '../../lib/testing/certificates.js'
import { kubeconfigText } from '../cluster/cluster.js'
import { Sandbox } from '../cluster/sandbox.js'

const digits = 9
const writeBytes = 64 * 1024
const marks = { name: 'N'.repeat(digits), uid: 'U'.repeat(digits), resourceVersion: 'V'.repeat(digits) }

/** Text in an object that differs each time that the events come round to it. */
export const turnoverMark = 'T'.repeat(digits)

/** Objects of 300 bytes. */
export function sampleConfigMaps() {
  return Array.from({ length: 1000 }, (_, index) => ({
    metadata: {
      name: 'settings',
      namespace: `team-${index % 10}`,
      uid: crypto.randomUUID(),
      resourceVersion: '',
      creationTimestamp: '2025-01-15T08:30:00Z',
      labels: { app: `shop-${index % 50}` },
    },
    data: { holder: `worker-${index}`, level: 'info' },
  }))
}

/** Makes any number of distinct objects out of a few, by writing numbers over marks in their bytes. */
function stencilsOf(objects, write) {
  return objects.map(({ metadata, ...rest }) => {
    const name = `${metadata.name}-${marks.name}`
    const uid = metadata.uid.slice(0, -digits) + marks.uid
    const bytes = Buffer.from(write({ metadata: { ...metadata, ...marks, name, uid }, ...rest }))
    const [nameAt, uidAt, versionAt] = Object.values(marks).map(mark => bytes.indexOf(mark))
    const turnoversAt = [...bytes.toString('latin1').matchAll(turnoverMark)].map(({ index }) => index)
    return (index, version, turnover = 0) => {
      const copy = Buffer.from(bytes)
      for (const at of [nameAt, uidAt]) copy.write(String(index).padStart(digits, '0'), at)
      copy.write(versionOf(version), versionAt)
      for (const at of turnoversAt) copy.write(versionOf(turnover), at)
      return copy
    }
  })
}

export const versionOf = number => String(10 ** (digits - 1) + number)

/** `events` changes to the first `count` objects, a frame a line. */
export function* replayFrames({ kind, objects, count, events }) {
  if (events === 0) return
  const stencils = stencilsOf(objects, object => {
    return `${JSON.stringify({ type: 'MODIFIED', object: { kind, apiVersion: 'v1', ...object } })}\n`
  })
  for (let event = 0; event < events; event++) {
    const index = event % count
    yield stencils[index % stencils.length](index, count + event + 1, 1 + Math.floor(event / count))
  }
}

function* listPage({ kind, count }, stencils, query) {
  const first = Number(query.get('continue'))
  const end = Math.min(count, first + (Number(query.get('limit')) || count))
  const metadata = { resourceVersion: versionOf(count), continue: end < count ? String(end) : undefined }
  yield Buffer.from(`{"kind":"${kind}List","apiVersion":"v1","metadata":${JSON.stringify(metadata)},"items":[`)
  for (let index = first; index < end; index++) {
    if (index > first) yield Buffer.from(',')
    yield stencils[index % stencils.length](index, index)
  }
  yield Buffer.from(']}\n')
}

function* inWrites(pieces) {
  let batch = []
  let size = 0
  for (const piece of pieces) {
    batch.push(piece)
    if ((size += piece.length) < writeBytes) continue
    yield Buffer.concat(batch)
    batch = []
    size = 0
  }
  if (size > 0) yield Buffer.concat(batch)
}

function discoveryOf(kind) {
  const name = `${kind.toLowerCase()}s`
  return {
    '/api': { kind: 'APIVersions', versions: ['v1'] },
    '/apis': { kind: 'APIGroupList', groups: [] },
    '/api/v1': { groupVersion: 'v1', resources: [{ name, kind, namespaced: true, verbs: ['list', 'watch'] }] },
  }
}

/** Lists `count` objects made from `objects`, and sends each watch `events` changes to them. */
export async function startReplayServer({ kind, objects, count, events = 0 }) {
  const work = { kind, objects, count, events }
  const stencils = stencilsOf(objects, JSON.stringify)
  const discovery = discoveryOf(kind)
  const authority = createAuthority({ commonName: 'replay' })
  const identity = issueCertificate(authority, { commonName: 'replay', hosts: ['127.0.0.1'] })
  const server = createSecureServer({ ...identity, allowHTTP1: true, maxSessionMemory: 100 }, (request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'https://replay')
    response.writeHead(200, { 'content-type': 'application/json' })
    if (discovery[pathname]) return response.end(JSON.stringify(discovery[pathname]))
    const isWatch = searchParams.has('watch')
    const pieces = isWatch ? replayFrames(work) : listPage(work, stencils, searchParams)
    Readable.from(inWrites(pieces)).pipe(response, { end: !isWatch })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const sandbox = new Sandbox()
  const clientOptions = { server: `https://127.0.0.1:${server.address().port}`, ca: authority.cert, token: 'replay' }
  return {
    clientOptions,
    kubeconfig: sandbox.write('kubeconfig', kubeconfigText(clientOptions)),
    close: () => Promise.all([new Promise(resolve => server.close(resolve)), sandbox.close()]),
  }
}
