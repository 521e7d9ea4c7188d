import { invalidOption } from '../api/errors.js'

type Labels = Readonly<Record<string, string>> | undefined
type Test = (value: string | undefined) => boolean

const namePattern = /^[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$/
const prefixPattern = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/
const integerPattern = /^\d+$/
const symbolPattern = /^[!=(),<>]/

/** Compiles Kubernetes' label selector grammar into a test. `onKey` hears of each label that it reads. */
export function compileSelector(selector: string, onKey?: (key: string) => void): (labels: Labels) => boolean {
  const tokens = selector.match(/[!=]=|[!=(),<>]|[^\s!=(),<>]+/g) ?? []
  let at = 0

  const fail = (expected: string): never => {
    const found = at < tokens.length ? JSON.stringify(tokens[at]) : 'the end'
    throw invalidOption(
      `The label selector ${JSON.stringify(selector)} is not valid: expected ${expected}, found ${found}.`,
    )
  }
  const skip = (token: string): boolean => tokens[at] === token && ++at > 0
  const word = (expected: string, accepts: (text: string) => boolean): string =>
    accepts(tokens[at] ?? '') ? tokens[at++]! : fail(expected)
  const value = (): string =>
    symbolPattern.test(tokens[at] ?? ',') ? '' : word('a label value', text => namePattern.test(text))

  const set = (): Set<string | undefined> => {
    if (!skip('(')) fail('"("')
    const values = new Set([value()])
    while (skip(',')) values.add(value())
    return skip(')') ? values : fail('"," or ")"')
  }

  const comparison = (): Test => {
    if (at === tokens.length || tokens[at] === ',') return actual => actual !== undefined
    const operator = word('an operator', text => ['=', '==', '!=', 'in', 'notin', '<', '>'].includes(text))
    if (operator === '<' || operator === '>') {
      const bound = BigInt(word('a whole number', text => integerPattern.test(text)))
      return actual =>
        integerPattern.test(actual ?? '') && (operator === '<' ? BigInt(actual!) < bound : BigInt(actual!) > bound)
    }
    const values = operator.endsWith('in') ? set() : new Set<string | undefined>([value()])
    const wanted = operator !== '!=' && operator !== 'notin'
    return actual => values.has(actual) === wanted
  }

  const terms: [key: string, test: Test][] = []
  while (tokens.length > 0) {
    const negated = skip('!')
    terms.push([word('a label key', isKey), negated ? actual => actual === undefined : comparison()])
    if (at === tokens.length) break
    if (!skip(',')) fail('","')
  }
  for (const [key] of terms) onKey?.(key)
  return labels => terms.every(([key, test]) => test(labels && Object.hasOwn(labels, key) ? labels[key] : undefined))
}

function isKey(text: string): boolean {
  const slash = text.indexOf('/')
  if (slash >= 0 && (slash > 253 || !prefixPattern.test(text.slice(0, slash)))) return false
  return namePattern.test(text.slice(slash + 1))
}
