import { messageOf } from '../api/errors.js'
import type { KubeConfigSource, LoadedKubeConfig } from './kubeconfig.js'
import { merge, type Parsed } from './merge.js'
import { parseData } from './parse.js'
import { pathsOf, type Surroundings } from './surroundings.js'
import { configError, decodeText, isSandboxed, looksLikeData, showPath, whyUnreadable } from './text.js'

export interface Found {
  config: LoadedKubeConfig
  /** Where we looked and what was there, to complete a sentence. */
  where: string
}

interface Search {
  files: string[]
  /** Whether a read error means "go on without this file". */
  skips(thrown: unknown): boolean
  firstOnly?: boolean
}

const isMissing = (thrown: unknown): boolean => ['ENOENT', 'ENOTDIR'].includes((thrown as { code: string }).code)

/** Finds, reads and merges kubeconfig files in kubectl's order. */
export async function findKubeConfig(source: KubeConfigSource | undefined, around: Surroundings): Promise<Found> {
  const paths = pathsOf(around)
  if (typeof source === 'object' && !Array.isArray(source)) {
    return { config: merge([{ data: source }], paths), where: 'the kubeconfig object' }
  }
  const search = searchFor(source, around)
  const files = [...new Set(search.files.map(file => paths.resolve(file)))]
  const sources: Parsed[] = []
  for (const file of files) {
    const parsed = await read(file, search, around)
    if (parsed) sources.push(parsed)
    if (parsed && search.firstOnly) break
  }
  if (sources.length > 0) {
    return {
      config: merge(sources, paths),
      where: `kubeconfig ${sources.map(({ file }) => showPath(file!)).join(', ')}`,
    }
  }
  const tried = files.map(showPath).join(', ')
  if (source !== undefined) throw configError(`None of the kubeconfig files exists: ${tried}. Check the paths.`)
  const why = tried ? `there is none at ${tried}` : 'neither KUBECONFIG nor HOME names one'
  return { config: merge([], paths), where: `any kubeconfig (${why})` }
}

function searchFor(source: string | string[] | undefined, around: Surroundings): Search {
  if (typeof source === 'string') return { files: [source], skips: () => false }
  if (source) return { files: source, skips: isMissing }
  const { KUBECONFIG } = around.env
  if (KUBECONFIG) {
    // Split into "paths", its secrets would show in the next error.
    if (looksLikeData(KUBECONFIG)) throw configError('KUBECONFIG holds data. Save it to a file, and set its path.')
    return { files: listedInVariable(around), skips: isMissing }
  }
  const files = inKubeFolders('config', around)
  // A program in a sandbox may be granted its service account and no home folder.
  return { files, skips: thrown => isMissing(thrown) || isSandboxed(thrown), firstOnly: true }
}

function listedInVariable(around: Surroundings): string[] {
  const { KUBECONFIG = '' } = around.env
  const list = around.platform === 'win32' ? KUBECONFIG.replaceAll('"', '') : KUBECONFIG
  return list.split(pathsOf(around).delimiter).filter(Boolean)
}

/** Where `~/.kube/<name>` may be, in order. */
export function inKubeFolders(name: string, around: Surroundings): string[] {
  const { HOME, HOMEDRIVE, HOMEPATH, USERPROFILE } = around.env
  const homes =
    around.platform === 'win32' ? [HOME, HOMEDRIVE && HOMEPATH && HOMEDRIVE + HOMEPATH, USERPROFILE] : [HOME]
  return homes.flatMap(home => (home ? pathsOf(around).join(home, '.kube', name) : []))
}

/** Whether this absolute path is one of the user's own kubeconfigs, however it came to be read. */
export function isDefaultKubeConfig(file: string | undefined, around: Surroundings): boolean {
  const defaults = [...listedInVariable(around), ...inKubeFolders('config', around), around.typedKubeConfig]
  return defaults.some(each => each && pathsOf(around).resolve(each) === file)
}

async function read(file: string, search: Search, around: Surroundings): Promise<Parsed | undefined> {
  let bytes: Uint8Array
  try {
    bytes = await around.readKubeConfig(file)
  } catch (thrown) {
    if (search.skips(thrown)) return undefined
    throw configError(`Kubeconfig ${showPath(file)} cannot be read: ${whyUnreadable(thrown)}. Check the path.`)
  }
  try {
    return { file, data: await parseData(decodeText(bytes)) }
  } catch (thrown) {
    throw configError(`Kubeconfig ${showPath(file)} cannot be used: ${messageOf(thrown)}. Correct the file.`)
  }
}
