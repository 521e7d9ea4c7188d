import js from '@eslint/js'
import globals from 'globals'
import { tsImport } from 'tsx/esm/api'
import ts from 'typescript-eslint'

const { layout, noCircles, portableFiles, weakAssertions } = await tsImport('./scripts/lint/index.ts', import.meta.url)
const nodeGlobals = ['Buffer', 'process', 'require', 'global', 'setImmediate', 'clearImmediate']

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
    plugins: { kubevigil: { rules: { layout, 'no-circles': noCircles } } },
    rules: {
      'kubevigil/layout': 'error',
      'kubevigil/no-circles': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
    },
  },
  {
    files: portableFiles,
    rules: { 'no-restricted-globals': ['error', { globals: nodeGlobals, checkGlobalObject: true }] },
  },
  { files: ['spec/**', 'scripts/**'], rules: { 'no-restricted-syntax': ['error', ...weakAssertions] } },
)
