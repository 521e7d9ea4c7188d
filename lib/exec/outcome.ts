import { VigilError } from '../api/errors.js'
import { isRecord, type Status } from '../api/objects.js'
import { printable } from '../api/status.js'

/** The exit code in the Status that ends a session. Any other Status, or none that can be read, is thrown. */
export function exitCodeIn(message: Buffer): number {
  const status = parse(message.toString())
  if (status?.status === 'Success') return 0
  const causes =
    status?.reason === 'NonZeroExitCode' && Array.isArray(status.details?.causes) ? status.details.causes : []
  const code = causes.find(cause => cause?.reason === 'ExitCode')?.message
  if (/^-?[1-9]\d{0,9}$/.test(String(code))) return Number(code)
  const said = printable(typeof status?.message === 'string' ? status.message : message.toString()).replace(/\.$/, '')
  throw new VigilError('VIGIL_SERVER', `The server gave no exit code, but said: ${said}.`, { status })
}

function parse(text: string): (Status & { status?: string }) | undefined {
  try {
    const value: unknown = JSON.parse(text)
    return isRecord(value) ? (value as unknown as Status) : undefined
  } catch {
    return undefined
  }
}
