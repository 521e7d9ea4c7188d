import { isRecord, type KubeObject } from '../api/objects.js'
import { compileSelector } from '../cache/selector.js'

// The few selectable fields that are not where their names say.
const otherPaths: Record<string, string[]> = {
  source: ['source.component', 'reportingComponent'],
  'spec.host': ['spec.nodeName'],
  'status.successful': ['status.succeeded'],
}

/** The server's judgement of an object. One that a list gives and the watch does not select would stay for ever. */
export function selectedBy(labelSelector: unknown = '', fieldSelector: unknown = ''): (object: KubeObject) => boolean {
  const hasLabels = compileSelector(String(labelSelector))
  const terms = (String(fieldSelector).match(/(\\.|[^\\,])+/g) ?? []).map(term => {
    const [, field = '', operator, escaped = ''] = /^(.*?)(!=|==?)(.*)$/.exec(term) ?? []
    return { field, wanted: escaped.replace(/\\(.)/g, '$1'), isNegated: operator === '!=' }
  })
  return object =>
    hasLabels(object?.metadata?.labels) &&
    terms.every(({ field, wanted, isNegated }) => hasValue(object, field, wanted) !== isNegated)
}

function hasValue(object: KubeObject, field: string, wanted: string): boolean {
  const valueAt = (path: string): unknown =>
    path.split('.').reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), object)
  const paths = Object.hasOwn(otherPaths, field) ? otherPaths[field]! : [field]
  const value = paths.map(valueAt).find(each => each != null && each !== '')
  // The server leaves out a value that is empty, false or zero.
  return value === undefined ? ['', 'false', '0'].includes(wanted) : String(value) === wanted
}
