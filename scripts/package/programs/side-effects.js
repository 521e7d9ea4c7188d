// Imports each entry point named in the arguments, and fails if that left a trace or loaded something meant to be lazy.
import assert from 'node:assert/strict'
import { createHook } from 'node:async_hooks'
import { readdirSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

const require = createRequire(import.meta.url)
const surroundings = () => ({
  keys: [globalThis, Symbol, Object.prototype, Array.prototype, Error].map(Reflect.ownKeys),
  listeners: process.eventNames().map(name => [name, process.listenerCount(name)]),
  env: { ...process.env },
})
const started = []
const hook = createHook({
  init: (_id, type) => /Timeout|Immediate|TCP|TLS|PROCESS|GETADDR/.test(type) && started.push(type),
})

const before = surroundings()
hook.enable()
for (const specifier of process.argv.slice(2)) await import(specifier)
hook.disable()

assert.deepEqual(surroundings(), before)
assert.deepEqual(started, [])

// Only require() tells which files it has loaded. The two formats have the same chunks.
for (const specifier of process.argv.slice(2)) require(specifier)
const folder = dirname(require.resolve('kubevigil'))
const chunks = readdirSync(folder).flatMap(name => (name.endsWith('.js') ? join(folder, name) : []))
for (const mark of [
  'YAMLParseError',
  'ERR_HTTP_HEADERS_SENT',
  'maxPackedLength',
  'RGI_Emoji',
  'node:child_process',
  'openid-configuration',
  'does not speak SOCKS5',
]) {
  const holders = chunks.filter(path => readFileSync(path, 'utf8').includes(mark))
  assert(holders.length > 0, `No file holds ${mark}. Choose another mark for that code.`)
  assert(!holders.some(path => path in require.cache), `The code that holds ${mark} loads on import.`)
}
