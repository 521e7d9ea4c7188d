import type { CredentialSettings } from '../api/connection.js'
import { invalidOption } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { aFunction, anObject, aString, aText, checkOptions, type Rule } from '../api/options.js'
import { isHeaderText } from './headers.js'

type Name = keyof CredentialSettings

const pem: Rule = ['PEM, as a string or bytes', value => aText[1](value) || value instanceof Uint8Array]

export const credentialRules: Readonly<Record<Name, Rule>> = {
  ca: pem,
  caFile: aText,
  cert: pem,
  certFile: aText,
  key: pem,
  keyFile: aText,
  token: aText,
  tokenFile: aText,
  username: aText,
  password: aString,
  credentials: aFunction,
  impersonate: anObject,
}

const isNames = (value: unknown): boolean => Array.isArray(value) && value.every(isHeaderText)
const plain = 'with no control characters or outer spaces'

const impersonationRules: Record<string, Rule> = {
  user: [`a string ${plain}`, isHeaderText],
  uid: [`a string ${plain}`, isHeaderText],
  groups: [`a list of strings ${plain}`, isNames],
  extra: [`an object of lists of strings ${plain}`, value => isRecord(value) && Object.values(value).every(isNames)],
}

const rivals: [Name, Name][] = [
  ['ca', 'caFile'],
  ['cert', 'certFile'],
  ['key', 'keyFile'],
  ['token', 'username'],
  ['tokenFile', 'username'],
  ['credentials', 'token'],
  ['credentials', 'tokenFile'],
  ['credentials', 'username'],
]

/** Refuses settings that are well typed but contradict one another. */
export function checkCredentialSettings(settings: CredentialSettings): void {
  const has = (name: Name): boolean => settings[name] !== undefined
  for (const [one, other] of rivals) {
    if (has(one) && has(other)) throw invalidOption(`Options "${one}" and "${other}" exclude each other. Give one.`)
  }
  if ((has('cert') || has('certFile')) !== (has('key') || has('keyFile'))) {
    throw invalidOption('A client certificate needs both "cert" or "certFile", and "key" or "keyFile".')
  }
  if (has('password') && !has('username')) throw invalidOption('Option "password" needs "username".')
  if (settings.impersonate === undefined) return
  checkOptions('impersonate', settings.impersonate, impersonationRules)
  if (!settings.impersonate.user) throw invalidOption('Option "impersonate" needs a "user".')
}
