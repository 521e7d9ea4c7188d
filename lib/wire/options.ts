import type { Projection } from './projection.js'

/** Stands in for JSON.parse, and throws as it does. What is inside a list item, or a frame's object, may be frozen. */
export type Decode = (json: string | readonly Uint8Array[], isFrame: boolean) => unknown

/** Stands in for JSON.parse, and builds only a part of each list item or frame. */
export interface Parser {
  /** Checks the value that the pieces start with. Undefined if it is damaged, or does not end in them. */
  project(pieces: readonly Uint8Array[], isFrame: boolean): Projection | undefined
  /** `text` is the projection of exactly these pieces. */
  build(text: string, pieces: readonly Uint8Array[], isFrame: boolean, decode?: Decode): unknown
}

export interface DecodeOptions {
  omitManagedFields?: boolean
  parser?: Parser
  decode?: Decode
}
