// kubectl lets brackets and quotes go on at any indentation, and a comment touch them. The YAML standard does not.

const maxPadding = 100
const quoted = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*(?:''[^']*)*'`
const key = String.raw`(?:"[^"\n]*"|'[^'\n]*'|[^\s"'[{#][^\s]*?):[ \t]+`
const beforeValue = new RegExp(String.raw`((?: |-(?= ))*)(?:${key})?(?:[&!]\S*[ \t]+)*`, 'y')
const flowToken = new RegExp(String.raw`${quoted}|#.*|[^\s,:[\]{}]+|[^]`, 'y')

export interface Reindented {
  text: string
  originalOffset(offset: number): number
}

function matchAt(pattern: RegExp, text: string, offset: number): RegExpExecArray | null {
  pattern.lastIndex = offset
  return pattern.exec(text)
}

function endOfFlow(text: string, start: number): number {
  let end = start
  let depth = 0
  do {
    const [token] = matchAt(flowToken, text, end)!
    if (token === '[' || token === '{') depth++
    if (token === ']' || token === '}') depth--
    end += token.length
  } while (depth > 0 && end < text.length)
  return end
}

/** Where spaces are lacking, and how many. */
function* gapsIn(text: string): Generator<[offset: number, spaces: number]> {
  let blockScalarIndent = Infinity
  for (let at = 0; at < text.length; at = text.indexOf('\n', at) + 1 || text.length) {
    const indent = matchAt(/ */y, text, at)![0].length
    if (indent > blockScalarIndent || /[\r\n]/.test(text.charAt(at + indent))) continue
    const [head, margin] = matchAt(beforeValue, text, at)!
    const start = at + head.length
    const first = text.charAt(start)
    blockScalarIndent = /[|>]/.test(first) ? margin!.length - (head === margin ? 2 : 0) : Infinity
    if (!/["'[{]/.test(first)) continue
    at = endOfFlow(text, start)
    for (const { index } of text.slice(start, at).matchAll(/\n/g)) {
      yield [start + index + 1, Math.min(margin!.length + 1, maxPadding)]
    }
    if (text[at] === '#') yield [at, 1]
  }
}

/** The same document in standard YAML, or undefined if that would take more than `maxGaps` changes. */
export function reindent(original: string, maxGaps: number): Reindented | undefined {
  const gaps: [number, number][] = []
  let text = ''
  let copied = 0
  for (const [offset, spaces] of gapsIn(original)) {
    if (gaps.push([offset, spaces]) > maxGaps) return undefined
    text += original.slice(copied, offset) + ' '.repeat(spaces)
    copied = offset
  }
  if (gaps.length === 0) return undefined
  return {
    text: text + original.slice(copied),
    originalOffset: offset => gaps.reduce((at, [gap, spaces]) => (at > gap ? Math.max(gap, at - spaces) : at), offset),
  }
}
