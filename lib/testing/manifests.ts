// Apart, so that importing the server loads no YAML. lib/config/yaml.ts says why the path is this one.
import { parseAllDocuments } from '../../node_modules/yaml/browser/index.js'

export function documentsIn(text: string): unknown[] {
  return parseAllDocuments(text, { merge: true }).map(document => {
    if (document.errors[0]) throw new TypeError(`The text is not YAML: ${document.errors[0].message}`)
    return document.toJS() as unknown
  })
}
