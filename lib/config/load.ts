import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aText, aTextList, type Rule } from '../api/options.js'
import { findKubeConfig } from './find.js'
import type { KubeConfigSource, LoadedKubeConfig } from './kubeconfig.js'
import { realSurroundings } from './surroundings.js'

export type * from './kubeconfig.js'

// A URL, a Buffer or a forgotten `await` would pass for an empty kubeconfig.
const isParsed = (value: unknown): boolean => isRecord(value) && {}.toString.call(value) === '[object Object]'

/** @internal */
export const aKubeConfigSource: Rule = [
  'a path, a list of paths or a parsed kubeconfig',
  value => aText[1](value) || (aTextList[1](value) && (value as string[]).length > 0) || isParsed(value),
]

/**
 * Finds and merges kubeconfig files as kubectl does, and makes their paths absolute. No plugin runs.
 * Secrets in the result can be read, but `util.inspect` and `JSON.stringify` leave them out.
 */
export async function loadKubeConfig(source?: KubeConfigSource): Promise<LoadedKubeConfig> {
  const [expected, accepts] = aKubeConfigSource
  if (source !== undefined && !accepts(source)) throw invalidOption(`loadKubeConfig takes ${expected}.`)
  return (await findKubeConfig(source, realSurroundings())).config
}
