import { isRecord } from '../api/objects.js'
import { looksLikeData } from './text.js'

export const redacted = '[redacted]'

// Every other field is hidden, so that a misspelt "token" is hidden too.
const harmless = new Set([
  ...['server', 'proxy-url', 'tls-server-name', 'insecure-skip-tls-verify', 'disable-compression'],
  ...['certificate-authority', 'client-certificate', 'client-key', 'tokenFile', 'username'],
  ...['as', 'as-uid', 'as-groups', 'as-user-extra', 'cluster', 'user', 'namespace'],
  ...['apiVersion', 'command', 'installHint', 'provideClusterInfo', 'interactiveMode', 'name'],
])

function isShown(name: string, value: unknown): boolean {
  if (value == null) return true
  if (typeof value !== 'string') return harmless.has(name)
  const urlWithPassword = (name === 'server' || name === 'proxy-url') && value.includes('@')
  return harmless.has(name) && !urlWithPassword && !looksLikeData(value)
}

/** A copy whose secrets can be read, set and spread as usual, but stay out of `util.inspect` and `JSON.stringify`. */
export function conceal(fields: Record<string, unknown>): Record<string, unknown> {
  const copy: Record<string, unknown> = {}
  const hidden = new Set<string>()
  for (const name of Object.keys(fields)) {
    let value = fields[name]
    if ((name === 'exec' || name === 'auth-provider') && isRecord(value)) {
      copy[name] = conceal(value)
    } else if (isShown(name, value) && name !== '__proto__') {
      copy[name] = value
    } else {
      hidden.add(name)
      const accessors = { get: () => value, set: (next: unknown) => void (value = next) }
      Object.defineProperty(copy, name, { ...accessors, enumerable: true, configurable: true })
    }
  }
  const view = (): object =>
    Object.fromEntries(Object.keys(copy).map(name => [name, hidden.has(name) ? redacted : copy[name]]))
  for (const hook of ['toJSON', Symbol.for('nodejs.util.inspect.custom')]) {
    Object.defineProperty(copy, hook, { value: view, enumerable: false })
  }
  return copy
}
