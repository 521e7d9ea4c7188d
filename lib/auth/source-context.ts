import type { ConnectionSettings } from '../api/connection.js'
import type { ClientTransport } from '../api/transport.js'
import type { Entry } from '../config/entry.js'
import type { Surroundings } from '../config/surroundings.js'

export type OpenTransport = (settings: ConnectionSettings) => ClientTransport

/** What an exec plugin or the OIDC provider needs besides its own fields. */
export interface SourceContext {
  cluster: Entry
  settings: ConnectionSettings
  plugins: boolean | readonly string[]
  timeoutMs: number
  around: Surroundings
  openTransport: OpenTransport
}
