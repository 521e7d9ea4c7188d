// In the build, stream-json's imports of stream-chain's core and `fixUtf8Stream.js` lead here, since the second reaches
// for Node as soon as it is imported. All that `jsonVerifier` runs is stream-chain's own code, as it is in the specs.

export { flushable, none } from 'stream-chain/defs.js'

/** Only stream-json's `verifier` calls these. We use `jsonVerifier`, which takes text. */
function unused(): never {
  throw new Error('Use jsonVerifier.')
}

export { unused as default, unused as gen }
