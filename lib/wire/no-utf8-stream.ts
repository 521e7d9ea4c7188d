/**
 * The build puts this in place of stream-chain's `fixUtf8Stream.js`, which reaches for Node when it is imported.
 * Only stream-json's `parser` calls it, and we use `jsonParser`, which takes text.
 */
export default function fixUtf8Stream(): never {
  throw new Error('Decode the bytes first and use jsonParser.')
}
