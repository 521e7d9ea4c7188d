import { invalidOption } from '../api/errors.js'

/**
 * For a view of a namespaced resource: throws where a miss would say "absent" of an object that may exist.
 * `watched` is undefined unless the view has fixed namespaces.
 */
export function checkCovered(
  call: string,
  namespace: string | undefined,
  watched: readonly string[] | undefined,
): void {
  if (!namespace) throw invalidOption(`${call} needs a namespace beside the name.`)
  if (!watched || watched.includes(namespace)) return
  throw invalidOption(
    `${call} cannot answer for namespace ${JSON.stringify(namespace)}, since only ${watched.join(', ')} ` +
      `${watched.length > 1 ? 'are' : 'is'} watched. Add it to option "namespace", or ask the server with client.resource().`,
  )
}
