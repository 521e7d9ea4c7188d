// What a bundle gets for '@tapjs/asserts': the same copy that tap.js loads.
import { createRequire } from 'node:module'

export const { Assertions } = createRequire(import.meta.url)('@tapjs/asserts')
