import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs'
import { VigilError } from '../api/errors.js'
import { printable } from '../api/status.js'

export const maxCredentialBytes = 1024 * 1024

export function configError(message: string): VigilError {
  return new VigilError('VIGIL_CONFIG', message, { phase: 'setup' })
}

/** Windows tools save UTF-16, with a byte order mark. */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff && second === 0xfe) return 'utf-16le'
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8'
}

/** The text of a file in which every character counts, without its byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes)
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes)
    if (!text.includes('\0')) return text
  } catch {
    // The same advice fits both.
  }
  throw new Error(`it is not ${encoding.toUpperCase()} text, so it must be saved again as UTF-8`)
}

/** For PEM and tokens, which are checked as ASCII later. What stands around a PEM block may be in any code page. */
export function decodeCredential(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes)
}

/** Whether Node's or Deno's permission model refused the call. */
export function isSandboxed(thrown: unknown): boolean {
  const { code, name } = thrown as NodeJS.ErrnoException
  return code === 'ERR_ACCESS_DENIED' || name === 'NotCapable'
}

/** Why a file could not be read. The system's message repeats the path, which may be a secret in the wrong field. */
export function whyUnreadable(thrown: unknown): string {
  const { code, message } = thrown as NodeJS.ErrnoException
  if (isSandboxed(thrown)) return "the runtime's permissions forbid it"
  return code === 'ENOENT' ? 'it does not exist' : (code ?? message)
}

/** Reads a token, certificate or key. Only small regular files qualify, so a pipe or device cannot block or flood us. */
export function readCredentialFile(path: string): string {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
  try {
    const stats = fstatSync(file)
    if (!stats.isFile()) throw new Error('it is not a regular file')
    if (stats.size > maxCredentialBytes) throw new Error('it is larger than 1 MiB')
    return decodeCredential(readFileSync(file))
  } finally {
    closeSync(file)
  }
}

/** Whether a "path" is really PEM, a token or a whole kubeconfig, plain or in base64, pasted in the wrong place. */
export function looksLikeData(path: string): boolean {
  return /-----BEGIN|LS0tLS1|YXBpVmVyc2lvb|eyJ[\w-]{8}|\{\s*"|\n/.test(path)
}

export function showPath(path: string): string {
  return looksLikeData(path) ? '(the value is data, not a path)' : `"${printable(path)}"`
}
