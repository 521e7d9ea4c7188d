import { toText } from '../json.js'
import { harmless } from '../output/text.js'
import { badPath, compilePath, quoted, unquote } from './json-path.js'

export type Template = (object: unknown) => string

type Part = (current: unknown, root: unknown) => string

const partPattern = new RegExp(String.raw`\{((?:${quoted}|[^"'{}])*)\}|[^{]+|\{`, 'gs')

/** The text of `-o jsonpath=`. Only the template's own control characters are written as they are. */
export function compileTemplate(text: string): Template {
  const outermost: Part[] = []
  const open = [outermost]
  for (const [whole, inBraces] of text.matchAll(partPattern)) {
    if (whole === '{') throw badPath(text, 'a brace or a quote is not closed')
    const parts = open.at(-1)!
    const action = inBraces?.trim()
    const literal = action === undefined ? whole : unquote(action)
    if (literal !== undefined) {
      parts.push(() => literal)
    } else if (action === 'end') {
      if (open.pop() === outermost) throw badPath(text, '{end} has no {range}')
    } else if (/^range\s/.test(action!)) {
      const [path, body] = [compilePath(action!.replace(/^range\s+/, '')), [] as Part[]]
      parts.push((current, root) =>
        path(current, root)
          .map(item => fill(body, item, root))
          .join(''),
      )
      open.push(body)
    } else {
      const path = compilePath(action!)
      parts.push((current, root) => harmless(path(current, root).map(toText).join(' ')))
    }
  }
  return object => fill(outermost, object, object)
}

function fill(parts: Part[], current: unknown, root: unknown): string {
  return parts.map(part => part(current, root)).join('')
}
