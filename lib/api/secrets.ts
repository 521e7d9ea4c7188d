// A server that refuses a write may quote the body or the stored object, in any encoding. So of what it says about a
// Secret, only the words that are known to hold no value are kept.
import type { VigilError } from './errors.js'
import { isRecord, type Status } from './objects.js'
import { statusError } from './status.js'

const safeMessage =
  /^(\w+ "[^"]*" (not found|already exists)$|secrets( "[^"]*")? is forbidden: (User "|unable to create new|exceeded quota)|Apply failed with|Unauthorized$|Too many requests, please try again later\.$|apiserver is shutting down$|the request has been made before)/
const safePhrases =
  /unknown field "[\w.[\]-]+"|cannot unmarshal \w+ into Go [\w .]+ of type [\w.[\]]+|illegal base64 data|failed to create typed patch object|expected (string|map|list|numeric|boolean)|field (is immutable|not declared in schema)|\bmetadata\.uid: Invalid value|a (lowercase|valid) [\w ]+ must [\w ,'.-]+|(the object )?has been modified|UID in (the )?precondition|uid mismatch|webhook "[\w.-]+"( denied the request)?|ValidatingAdmissionPolicy '[\w.-]+'/g
const knownReason =
  /^(AlreadyExists|BadRequest|Conflict|Forbidden|InternalError|Invalid|NotFound|ServiceUnavailable|Timeout|TooManyRequests|Unauthorized|NamespaceTerminating|Field(Value|Manager)[A-Za-z]+)$/

export function writesSecret(method: string | undefined, path: string): boolean {
  return !/^get$/i.test(method ?? 'GET') && /\/api\/v1\/namespaces\/[^/]+\/secrets([/?]|$)/.test(path)
}

export function withoutValues(said: unknown, known: string[] = []): string {
  const text = String(said ?? '')
  if (safeMessage.test(text)) return text
  const kept = new Set([...known, ...(text.match(safePhrases) ?? [])])
  return [...kept, 'the rest is withheld, since it may quote the Secret'].join('; ')
}

/** The failure of a request, with nothing in it that a Secret holds. */
export function discreet(error: VigilError, method: string | undefined, path: string): VigilError {
  if (!error?.status?.code || !writesSecret(method, path)) return error
  const { code, reason, message, details } = error.status
  const ifKnown = (word: unknown): string | undefined => (knownReason.test(String(word)) ? String(word) : undefined)
  const causes = (Array.isArray(details?.causes) ? details.causes : []).filter(isRecord).map(cause => ({
    reason: ifKnown(cause.reason),
    field: /^\.?(metadata|data|stringData|type|immutable)\b[\w./[\]-]*$/.exec(String(cause.field))?.[0],
  }))
  const named = causes.flatMap(({ field, reason }) => (field ? `${field}: ${reason}` : []))
  const status: Status = { kind: 'Status', code, reason: ifKnown(reason), message: withoutValues(message, named) }
  if (details) status.details = { name: details.name, kind: details.kind, ...(causes[0] && { causes }) }
  return statusError(status, error.retryAfterMs)
}
