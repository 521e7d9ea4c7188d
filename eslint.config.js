import js from '@eslint/js'
import globals from 'globals'
import ts from 'typescript-eslint'

// Imports point only at rooms earlier in this list.
const rooms = [
  'api',
  'wire',
  'config',
  'auth',
  'transport',
  'resource',
  'source',
  'watch',
  'cache',
  'client',
  'controller',
  'compat',
  'cli',
]
const portableRooms = ['api', 'wire', 'resource', 'source', 'watch', 'cache', 'client', 'controller']
const nodeRooms = ['config', 'auth', 'transport']

function boundary(room, forbiddenRooms, { portable = false } = {}) {
  const patterns = [
    { regex: `^(\\.\\./)+(${forbiddenRooms.join('|')})[/.]`, message: 'See the layout in docs/architecture.md.' },
  ]
  if (portable) patterns.push({ regex: '^node:', message: 'kubevigil/core must run without Node.' })
  return {
    files: [`lib/${room}/**`],
    rules: {
      'no-restricted-imports': ['error', { patterns }],
      'no-restricted-globals': portable ? ['error', 'Buffer', 'process'] : 'off',
    },
  }
}

export default ts.config(
  { ignores: ['dist', '.tap', '.tools'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['lib/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
    },
  },
  rooms.map((room, index) => {
    const portable = portableRooms.includes(room)
    return boundary(room, [...rooms.slice(index + 1), 'testing', ...(portable ? nodeRooms : [])], { portable })
  }),
  // The embedded server shares no code with the client, so one bug cannot hide in both.
  boundary('testing', rooms),
)
