// What a spec gets for 'tap'.
import { Assertions } from '@tapjs/asserts'
import { refuseLeniency } from './exact-assertions.js'

refuseLeniency(Assertions)

export { t as default, Test } from 'tap'
