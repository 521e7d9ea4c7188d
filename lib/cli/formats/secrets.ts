import type { AnyObject, Delivered } from '../../index.js'
import type { Format } from './format.js'

/** For a format that nobody asked for: a pipe often ends in a log. `onHidden` hears of the first Secret. */
export function withoutSecretValues(format: Format, onHidden: () => void): Format {
  let hasHidden = false
  return {
    ...format,
    row(event, target) {
      if (event.type === 'SYNCED' || event.object.kind !== 'Secret' || event.object.apiVersion !== 'v1') {
        return format.row(event, target)
      }
      if (!hasHidden) onHidden()
      hasHidden = true
      return format.row({ ...event, object: emptied(event.object) }, target)
    },
  }
}

function emptied({ data, stringData, ...secret }: Delivered<AnyObject>): Delivered<AnyObject> {
  const { annotations } = secret.metadata
  if (!annotations) return secret as Delivered<AnyObject>
  const encoded = Object.values({ ...(data as object) }).map(String)
  const values = encoded.flatMap(each => [each, Buffer.from(each, 'base64').toString().trim()]).filter(Boolean)
  // Tools keep the whole object in one as JSON, with the values of an earlier version too.
  const isSafe = ([, text]: [string, string]): boolean =>
    !/^\s*[{[]/.test(text) && !values.some(value => text.includes(value))
  const metadata = { ...secret.metadata, annotations: Object.fromEntries(Object.entries(annotations).filter(isSafe)) }
  return { ...secret, metadata } as Delivered<AnyObject>
}
