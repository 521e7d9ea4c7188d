import { messageOf } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { type Entry, type Fields, quote } from '../config/entry.js'
import { inKubeFolders, isDefaultKubeConfig } from '../config/find.js'
import { parseData } from '../config/parse.js'
import { pathsOf, type Surroundings } from '../config/surroundings.js'
import { configError, decodeText, showPath, whyUnreadable } from '../config/text.js'
import { findProgram } from './program.js'

// kubectl's preferences file, which since 1.35 says which credential plugins may run.

const policyField = 'credentialPluginPolicy'
const listField = 'credentialPluginAllowlist'

/** Gives a function that throws unless kuberc allows this plugin. It governs only the user's own kubeconfigs. */
export function kubercCheck(exec: Entry, around: Surroundings): () => Promise<void> {
  const { KUBERC, KUBECTL_KUBERC } = around.env
  const isOff = KUBERC === 'off' || KUBECTL_KUBERC?.toLowerCase() === 'false'
  if (isOff || !isDefaultKubeConfig(exec.file, around)) return async () => {}
  const files = KUBERC ? [KUBERC] : inKubeFolders('kuberc', around)
  const command = exec.required('command')

  return async () => {
    for (const file of files) {
      const bytes = await around.readKubeConfig(file).catch((thrown: unknown) => {
        // As in kubectl, only a file that was asked for has to be there.
        if (!KUBERC) return undefined
        throw configError(`KUBERC names ${showPath(file)}, which cannot be read: ${whyUnreadable(thrown)}. Check it.`)
      })
      if (!bytes) continue
      const allowed = await allowedBy(bytes, around).catch((thrown: unknown) => {
        throw configError(`The kuberc ${showPath(file)} cannot be used: ${messageOf(thrown)}. Correct the file.`)
      })
      if (allowed === 'all' || (await isListed(command, allowed, around))) return
      const problem = `runs ${quote(command)}, which "${policyField}" in ${showPath(file)} forbids.`
      throw exec.error('command', `${problem} Allow it there if you trust it.`)
    }
  }
}

/** Only a document that speaks of plugins is parsed: a mistake among aliases is no concern of ours. */
async function allowedBy(bytes: Uint8Array, around: Surroundings): Promise<'all' | string[]> {
  for (const document of decodeText(bytes).split(/^---(?=\s)/m)) {
    if (!/^(?![ \t]*#).*credentialPlugin/m.test(document)) continue
    const preference = await parseData(document)
    if (!isRecord(preference)) throw new Error('the top level is not a mapping')
    if (policyField in preference || listField in preference) return commandsIn(preference, around)
  }
  return 'all'
}

function commandsIn({ [policyField]: policy, [listField]: list }: Fields, around: Surroundings): 'all' | string[] {
  if (policy !== 'Allowlist') {
    if (![undefined, null, '', 'AllowAll', 'DenyAll'].includes(policy as string)) {
      throw new Error(`"${policyField}" must be AllowAll, DenyAll or Allowlist`)
    }
    if (list != null) throw new Error(`"${listField}" needs "${policyField}" to be Allowlist`)
    return policy === 'DenyAll' ? [] : 'all'
  }
  if (!Array.isArray(list) || list.length === 0) throw new Error(`"${listField}" must list at least one plugin`)
  return list.map((item: unknown, index) => {
    // kubectl 1.36 renamed the field.
    const command = isRecord(item) && (item.command || item.name)
    if (typeof command === 'string' && pathsOf(around).normalize(command) === command) return command
    throw new Error(`"${listField}[${index}]" needs a "name" or "command": a bare name, or a path in its shortest form`)
  })
}

/** Two names match if they are the same, or lead through PATH to the same path. Links are not followed. */
async function isListed(command: string, allowed: string[], around: Surroundings): Promise<boolean> {
  const { normalize } = pathsOf(around)
  if (allowed.includes(normalize(command))) return true
  const [program, ...programs] = await Promise.all(
    [normalize(command), ...allowed].map(each => findProgram(each, around).catch(() => undefined)),
  )
  return program !== undefined && programs.includes(program)
}
