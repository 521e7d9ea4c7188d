import { VigilError } from './errors.js'
import { aCount, checkOptions } from './options.js'

/** Caps on what a server can make us hold or wait for. */
export interface Limits {
  /** One watch frame or list item. */
  maxFrameBytes: number
  /** Objects and arrays inside one another. The API server itself takes up to 10,000. */
  maxDepth: number
  /** The part of an error body that is read; the rest is dropped. */
  maxErrorBodyBytes: number
  /** A body read whole by `text()` or `json()`, after decompression. */
  maxBodyBytes: number
  /** One gzip response, after decompression. */
  maxDecompressedBytes: number
  /** List items that have arrived and wait for a slow consumer. */
  maxListBufferBytes: number
  /** Pages in one list. */
  maxListPages: number
  /** The longest `Retry-After` that is obeyed. */
  maxRetryAfterMs: number
}

const MiB = 1024 * 1024

export const defaultLimits: Readonly<Limits> = {
  maxFrameBytes: 16 * MiB,
  maxDepth: 10_240,
  maxErrorBodyBytes: 64 * 1024,
  maxBodyBytes: 64 * MiB,
  maxDecompressedBytes: 4096 * MiB,
  maxListBufferBytes: 128 * MiB,
  maxListPages: 100_000,
  maxRetryAfterMs: 60_000,
}

export function resolveLimits(overrides?: Partial<Limits>): Readonly<Limits> {
  if (overrides === undefined) return defaultLimits
  checkOptions('limits', overrides, Object.fromEntries(Object.keys(defaultLimits).map(name => [name, aCount])))
  const given = Object.entries(overrides).filter(([, value]) => value !== undefined)
  return { ...defaultLimits, ...Object.fromEntries(given) }
}

export function limitError(what: string, name: keyof Limits, limits: Readonly<Limits>): VigilError {
  return new VigilError(
    'VIGIL_LIMIT',
    `${what} exceeds limits.${name} (${limits[name]}). Raise it if this is real data.`,
  )
}
