const call = (names: string): string => `CallExpression[callee.object.name='t'][callee.property.name=/^(${names})$/]`

/** Entries for no-restricted-syntax. What shows only at run time is left to spec/support/exact-assertions.js. */
export const weakAssertions = [
  {
    selector: `${call('test')} > :function[params.length=0]`,
    message: 'A test must assert something, with its own t.',
  },
  { selector: call('same|notSame|matchOnly'), message: 'It compares with ==. Use t.strictSame or t.strictNotSame.' },
  { selector: `${call('throws|rejects')}[arguments.length<2]`, message: 'Say which error is expected.' },
  {
    selector: `ExpressionStatement > ${call('rejects|resolves|resolveMatch')}`,
    message: 'Await it, or the lines after it run first.',
  },
  {
    selector: `${call('match|has|hasStrict')} > .arguments:nth-child(2) :matches(ArrayExpression[elements.length=0], ObjectExpression[properties.length=0])`,
    message: 'An empty pattern fits anything. Use t.strictSame.',
  },
  {
    selector: `${call('match|has|hasStrict')}:matches([arguments.1.elements.length=0], [arguments.1.properties.length=0])`,
    message: 'An empty pattern fits anything. Use t.strictSame.',
  },
  {
    selector: `${call('ok')}[arguments.0.callee.property.name='every']`,
    message: 'It holds for an empty list. Count the elements that pass.',
  },
  {
    selector: `${call('ok')}:matches([arguments.0.callee.property.name=/^(filter|map|flatMap|then)$/], [arguments.0.type=/^(Literal|(Array|Object|ArrowFunction)Expression)$/])`,
    message: 'This is always true.',
  },
  {
    selector: 'ImportDeclaration[source.value=/^(node:)?assert$/] > ImportDefaultSpecifier',
    message: 'It compares with ==. Import node:assert/strict.',
  },
]
