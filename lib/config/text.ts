import { closeSync, constants, fstatSync, openSync, readFileSync } from 'node:fs'
import { VigilError } from '../api/errors.js'
import { printable } from '../api/status.js'

export const maxCredentialBytes = 1024 * 1024

export function configError(message: string): VigilError {
  return new VigilError('VIGIL_CONFIG', message, { phase: 'setup' })
}

/** Windows tools save UTF-16, with or without a byte order mark. Our files all start with an ASCII character. */
export function encodingOf(bytes: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  const [first, second] = bytes
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le'
  return (first === 0xfe && second === 0xff) || (first === 0 && second) ? 'utf-16be' : 'utf-8'
}

/** The text of a file, without its byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes)
  const copy = Buffer.from(bytes.subarray(0, encoding === 'utf-8' ? undefined : bytes.length & ~1))
  if (encoding === 'utf-16be') copy.swap16()
  return copy.toString(encoding === 'utf-8' ? 'utf8' : 'utf16le').replace(/^\uFEFF/, '')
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
    return decodeText(readFileSync(file))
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
