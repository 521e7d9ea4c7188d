// The least that node:http2 can do, as a yardstick: no discovery, checks, limits or recovery.
import { once } from 'node:events'
import { connect } from 'node:http2'
import { createGunzip } from 'node:zlib'

const windowBytes = 4 * 1024 * 1024

/** Calls back with the text of each object that lies inside the list's `items`. */
function itemCutter(onText) {
  let depth = 0
  let inString = false
  let skip = 0
  let held = []
  return chunk => {
    let start = 0
    let level = depth
    let quoted = inString
    let at = skip
    for (; at < chunk.length; at++) {
      const byte = chunk[at]
      if (quoted) {
        if (byte === 0x22) quoted = false
        else if (byte === 0x5c) at++
      } else if (byte === 0x22) quoted = true
      else if (byte === 0x7b || byte === 0x5b) {
        if (++level === 3) start = at
      } else if ((byte === 0x7d || byte === 0x5d) && --level === 2) {
        const last = chunk.subarray(start, at + 1)
        onText((held.length > 0 ? Buffer.concat([...held, last]) : last).toString())
        held = []
      }
    }
    if (level > 2) held.push(chunk.subarray(start))
    depth = level
    inString = quoted
    skip = at - chunk.length
  }
}

function lineCutter(onText) {
  let rest = Buffer.alloc(0)
  return chunk => {
    const bytes = Buffer.concat([rest, chunk])
    let start = 0
    for (let end; (end = bytes.indexOf(10, start)) >= 0; start = end + 1) onText(bytes.toString('utf8', start, end))
    rest = bytes.subarray(start)
  }
}

export async function prepare({ server, ca, token, resource, count, drainOnly, keeps = 'versions', pageSize = 500 }) {
  return async (onAdd, onChange) => {
    const session = connect(server, { ca, maxSessionMemory: 100, settings: { initialWindowSize: windowBytes } })
    await once(session, 'connect')
    session.setLocalWindowSize(4 * windowBytes)
    const get = (query, headers) =>
      session.request({ ':path': `/api/v1/${resource}?${query}`, authorization: `Bearer ${token}`, ...headers })
    const kept = new Map()
    const keep = (object, tell) => {
      const { namespace, name, resourceVersion } = object.metadata
      if (keeps !== 'nothing') kept.set(`${namespace}/${name}`, keeps === 'objects' ? object : resourceVersion)
      tell(object)
    }

    let pages = 0
    for (let next = ''; next !== undefined; pages++) {
      const response = get(`limit=${pageSize}&continue=${next}`, { 'accept-encoding': 'gzip' })
      const [headers] = await once(response, 'response')
      const page = headers['content-encoding'] ? response.pipe(createGunzip({ chunkSize: 64 * 1024 })) : response
      let head = ''
      page.on('data', chunk => head.length < 1024 && (head += chunk.toString('latin1', 0, 1024)))
      if (!drainOnly)
        page.on(
          'data',
          itemCutter(text => keep(JSON.parse(text), onAdd)),
        )
      await once(page, 'end')
      next = /"continue":"([^"]+)"/.exec(head)?.[1]
    }
    if (pages !== Math.ceil(count / pageSize)) throw new Error('It did not read every page.')
    if (onChange)
      get('watch=true').on(
        'data',
        lineCutter(text => keep(JSON.parse(text).object, onChange)),
      )
  }
}
