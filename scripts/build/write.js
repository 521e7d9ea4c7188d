import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'

const isChunk = path => /-[A-Z0-9]{8}\.js/.test(path)

/** Programs may be running from the folder: each file appears whole, and chunks come before the entries that name them. */
export function writeFiles(folder, files) {
  for (const [path, text] of [...files].sort(([a], [b]) => isChunk(b) - isChunk(a))) {
    const destination = join(folder, path)
    const draft = `${destination}.${process.pid}.tmp`
    mkdirSync(dirname(destination), { recursive: true })
    writeFileSync(draft, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 })
    renameSync(draft, destination)
  }
}

/** Removes the files that no build has written since the given time, except those that `keep` accepts. */
export function removeOlderFiles(folder, timeMs, keep) {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name)
    const stats = statSync(path, { throwIfNoEntry: false })
    if (stats?.isDirectory()) removeOlderFiles(path, timeMs, keep)
    else if (stats?.mtimeMs < timeMs && !keep(path)) rmSync(path, { force: true })
  }
}
