// The linter sees only patterns that are written in place, and many come from tables.
import { leniencies } from './leniency.js'

/** Makes tap's assertions fail where they would prove too little. */
export function refuseLeniency(Assertions) {
  function guard(name, objections) {
    const assertion = Assertions.prototype[name]
    Assertions.prototype[name] = function (...args) {
      const found = objections(...args)
      if (found.length === 0) return assertion.apply(this, args)
      return this.strictSame(found, [], `t.${name} would prove too little`, { stack: new Error().stack })
    }
  }

  // t.throws and t.rejects end in `match`.
  for (const name of ['match', 'has', 'hasStrict']) guard(name, (found, pattern) => leniencies(found, pattern))

  // A string in that place is taken for the assertion's title.
  for (const name of ['throws', 'rejects']) {
    guard(name, (_work, wanted) => (wanted && typeof wanted !== 'string' ? [] : ['any error would do']))
  }

  guard('notMatch', found => (typeof found === 'string' ? [] : ['there is no text to search']))
}
