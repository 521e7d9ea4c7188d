import { toText } from '../json.js'
import { badPath, compilePath, quoted, unquote } from './json-path.js'

/** Turns an object's text into what is printed. The template's own text does not pass through it. */
type Shown = (text: string) => string

export type Template = (object: unknown, shown: Shown) => string

type Part = (current: unknown, root: unknown, shown: Shown) => string

const partPattern = new RegExp(String.raw`\{((?:${quoted}|[^"'{}])*)\}|[^{]+|\{`, 'gs')

/** The text of `-o jsonpath=`. */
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
      parts.push((current, root, shown) =>
        path(current, root)
          .map(item => fill(body, item, root, shown))
          .join(''),
      )
      open.push(body)
    } else {
      const path = compilePath(action!)
      parts.push((current, root, shown) => shown(path(current, root).map(toText).join(' ')))
    }
  }
  return (object, shown) => fill(outermost, object, object, shown)
}

function fill(parts: Part[], current: unknown, root: unknown, shown: Shown): string {
  return parts.map(part => part(current, root, shown)).join('')
}
