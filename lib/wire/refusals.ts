// No error here quotes the data or keeps a parser's own error, which would: the data may be a Secret.

import { VigilError } from '../api/errors.js'
import { limitError, type Limits } from '../api/limits.js'
import { tooDeep } from './scan.js'

export function badResponse(problem: string): VigilError {
  return new VigilError(
    'VIGIL_BAD_RESPONSE',
    `${problem}. Check that the URL is a Kubernetes API server and that no proxy rewrites its answers.`,
  )
}

export function parseJson(what: string, text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    throw badResponse(`${what} is not JSON`)
  }
}

/** Judges a value, whole or not, by its size so far and by what the scanner answered. */
export function checkLimits(what: string, sizeBytes: number, scanned: number, limits: Readonly<Limits>): void {
  if (scanned === tooDeep) throw limitError(`${what}'s nesting`, 'maxDepth', limits)
  if (sizeBytes > limits.maxFrameBytes) throw limitError(what, 'maxFrameBytes', limits)
}
