// Runs a command in namespaces where it can call startNode().
import { runInNamespaces } from './namespaces.js'
import { ensurePrograms } from './programs.js'

try {
  ensurePrograms()
  process.exitCode = await runInNamespaces(process.argv.slice(2))
} catch (error) {
  console.error((error as Error).message)
  process.exitCode = 1
}
