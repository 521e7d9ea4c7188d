// What a bundled spec gets for 'tap': its CommonJS build, since `require` makes no round trips.
import { createRequire } from 'node:module'
import '../exact-assertions.js'

export const { t, Test } = createRequire(import.meta.url)('tap')
export default t
