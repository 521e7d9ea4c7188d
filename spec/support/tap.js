// What a spec gets for 'tap'. Its CommonJS build loads faster.
import { createRequire } from 'node:module'
import { refuseLeniency } from './exact-assertions.js'

const require = createRequire(import.meta.url)
refuseLeniency(require('@tapjs/asserts').Assertions)

export const { t, Test } = require('tap')
export default t
