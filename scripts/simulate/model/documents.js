/** A record as a Kubernetes object. The decoys in `spec` must survive every shortcut that reads bytes. */
export function objectOf(record, { type, version = record.version, managedFields = true }) {
  const { name, namespace, uid, tier, phase, note, serial } = record
  const extras = {
    ...(tier && { labels: { tier } }),
    ...(managedFields && serial % 4 > 0 && { managedFields: [{ manager: note, fieldsV1: { 'f:spec': {} } }] }),
  }
  const identity = { name, namespace, uid, resourceVersion: version }
  const metadata = serial % 3 > 0 ? { ...identity, ...extras } : { ...extras, ...identity }
  const spec = { note, metadata: { name: 'decoy', managedFields: [serial] } }
  return serial % 5 > 0
    ? { ...type, metadata, spec, status: { phase } }
    : { spec, status: { phase }, metadata, ...type }
}

const reasons = {
  400: 'BadRequest',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  410: 'Expired',
  422: 'Invalid',
  429: 'TooManyRequests',
  500: 'InternalError',
  503: 'ServiceUnavailable',
  504: 'Timeout',
}

export function statusOf(code, rest) {
  return { kind: 'Status', apiVersion: 'v1', status: 'Failure', code, reason: reasons[code], message: 'No.', ...rest }
}

export const futureVersion = statusOf(504, { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } })

/** The same answer, from a cache that only lags. */
export const laggingCache = { ...futureVersion }

const escaped = character => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

export const layouts = {
  lines: value => `${JSON.stringify(value)}\n`,
  crlf: value => `${JSON.stringify(value)}\r\n`,
  joined: value => JSON.stringify(value),
  pretty: value => `${JSON.stringify(value, null, 1)}\n`,
  // "d" is in the keys that matter (metadata, uid, managedFields), and "-" in the names and uids.
  escaped: value => `${JSON.stringify(value).replace(/[^\0-~]|[d-]/g, escaped)}\n`,
}

/** It may be taken for the start of a frame until more bytes come. */
export const halfLine = '{"type":"MODIFIED","object":{"meta\n'

export const badFrames = [
  '{"type":"RENAMED","object":{"metadata":{"name":"item-0","resourceVersion":"1"}}}\n',
  '{"type":"MODIFIED","object":null}\n',
  '{"type":"ADDED","object":{"metadata":{"resourceVersion":"1"}}}\n',
  '{"type":"MODIFIED","object":{"metadata":{"name":"item-0","namespace":"east"}}}\n',
  '{"type":"MODIFIED","object":{"metadata":oops}}\n',
  '[1,2]\n',
  '<html>Bad Gateway</html>\n',
]
