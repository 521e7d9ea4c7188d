import { randomUUID } from 'node:crypto'
import { chown, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises'
import { setTimeout as delay } from 'node:timers/promises'
import { isRecord } from '../api/objects.js'
import type { Fields } from './entry.js'
import { loadYaml, parseData } from './parse.js'
import { readKubeConfig } from './surroundings.js'
import { decodeText, encodingOf } from './text.js'
import type { ParsedYaml, Place } from './yaml.js'

const lockAttempts = 20
const lockRetryMs = 50

function providerConfigIn(root: unknown, user: string): Fields | undefined {
  const users: unknown[] = isRecord(root) && Array.isArray(root.users) ? root.users : []
  let found = users.find(each => isRecord(each) && each.name === user)
  for (const key of ['user', 'auth-provider', 'config']) found = isRecord(found) ? found[key] : undefined
  return isRecord(found) ? found : undefined
}

/** A pipe can be read only once, and never written. */
async function readRegular(file: string): Promise<Uint8Array> {
  if (!(await stat(file)).isFile()) throw new Error('it is not a regular file')
  return readKubeConfig(file)
}

/** A user's `auth-provider.config` as the file has it now. */
export async function readProviderConfig(file: string, user: string): Promise<Fields | undefined> {
  return providerConfigIn(await parseData(decodeText(await readRegular(file))), user)
}

/**
 * Sets fields of a user's `auth-provider.config`, provided that it still has the `expected` ones.
 * Only those values change: comments, layout, line ends, encoding and permissions stay.
 */
export async function saveProviderConfig(
  file: string,
  user: string,
  expected: Record<string, string>,
  changes: Record<string, string>,
): Promise<void> {
  const { parseYaml } = await loadYaml()
  const unlock = await lock(`${file}.lock`)
  try {
    const bytes = await readRegular(file)
    const wide = encodingOf(bytes) !== 'utf-8'
    const mark = Buffer.from(bytes.subarray(0, markLength(bytes)))
    let text = decodeText(bytes)
    for (const [key, value] of Object.entries(changes)) text = withField(text, parseYaml(text), user, [key, value])
    const saved = providerConfigIn(parseYaml(text).value, user)
    if (Object.entries({ ...expected, ...changes }).some(([key, value]) => saved?.[key] !== value)) {
      throw new Error('the entry has changed')
    }
    const encoded = Buffer.from(text, wide ? 'utf16le' : 'utf8')
    if (encodingOf(bytes) === 'utf-16be') encoded.swap16()
    await replaceFile(await realpath(file), Buffer.concat([mark, encoded]))
  } finally {
    await unlock()
  }
}

function markLength([first]: Uint8Array): number {
  if (first === 0xef) return 3
  return first === 0xff || first === 0xfe ? 2 : 0
}

function withField(
  text: string,
  { value: root, placeOf }: ParsedYaml,
  user: string,
  [key, value]: [string, string],
): string {
  const config = providerConfigIn(root, user)
  const neighbour = config && placeOf(config, 'client-id')
  if (!neighbour) throw new Error('the entry has changed')
  const range = placeOf(config, key)?.value
  if (!range) return insertBefore(text, neighbour, key, value)
  const [start, end] = range
  const old = text.slice(start, end).trimEnd()
  // An empty value touches the colon before it or the comment after it.
  const [left, right] = old ? ['', ''] : [text[start - 1] === ':' ? ' ' : '', text[start] === '#' ? ' ' : '']
  return text.slice(0, start) + left + JSON.stringify(value) + right + text.slice(start + old.length)
}

function insertBefore(text: string, { key: start, inFlow }: Place, key: string, value: string): string {
  const before = text.slice(0, start)
  const lineStart = /(\r\n|\r|\n)[ \t]*$/.exec(before.slice(-1000))?.[0] ?? ' '
  const field = inFlow ? `"${key}": ${JSON.stringify(value)},` : `${key}: ${JSON.stringify(value)}`
  return before + field + lineStart + text.slice(start)
}

/** Takes the lock file that kubectl uses. One left by a crash must not cost the token, so the wait is short. */
async function lock(path: string): Promise<() => Promise<void>> {
  for (let attempt = 0; attempt < lockAttempts; attempt++) {
    try {
      await writeFile(path, '', { flag: 'wx' })
      return () => rm(path, { force: true })
    } catch (thrown) {
      if ((thrown as NodeJS.ErrnoException).code !== 'EEXIST') break
      await delay(lockRetryMs)
    }
  }
  return async () => {}
}

async function replaceFile(file: string, bytes: Uint8Array): Promise<void> {
  // A rename would replace even a file that its owner made read-only.
  await (await open(file, 'r+')).close()
  const { mode, uid, gid } = await stat(file)
  const temporary = `${file}.${randomUUID()}`
  try {
    const handle = await open(temporary, 'wx', 0o600)
    try {
      await handle.writeFile(bytes)
      await handle.chmod(mode)
      await handle.sync()
    } finally {
      await handle.close()
    }
    await chown(temporary, uid, gid)
    await rename(temporary, file)
  } catch (thrown) {
    await rm(temporary, { force: true }).catch(() => {})
    // A file mounted alone, or in a folder that is not ours, can only be written in place. A full disk must not be.
    if (!['EBUSY', 'EACCES', 'EPERM', 'EROFS'].includes((thrown as NodeJS.ErrnoException).code ?? '')) throw thrown
    await writeFile(file, bytes)
  }
}
