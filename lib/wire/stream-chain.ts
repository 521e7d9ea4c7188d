// The build gives stream-json this module in place of stream-chain's core and its `fixUtf8Stream.js`.
// The first brings 5 KB of pipelines that we never run, and the second reaches for Node when it is imported.

export { flushable, many, none } from 'stream-chain/defs.js'

/** Only stream-json's `parser` calls these. We use `jsonParser`, which takes text. */
function unused(): never {
  throw new Error('Use jsonParser.')
}

export { unused as default, unused as gen }
