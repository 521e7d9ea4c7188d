import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { bundleSpecs } from './bundle.js'

export const isSpec = (path: string): boolean => path.endsWith('.spec.js')

export function specsIn(folder: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map(name => join(folder, name))
  return paths.filter(isSpec).sort()
}

/** The run in which tap drops its default plugins still gives every spec their slow loaders, so that comes first. */
function buildTap(): void {
  const marker = 'node_modules/.tap-built'
  if (!existsSync(marker) && spawnSync('tap', ['build']).status === 0) writeFileSync(marker, '')
}

/** Runs tap with `args` and gives its exit code. A spec that is not among `specs` runs unbundled, through tsx. */
export async function runTap(specs: string[], args: string[]): Promise<number> {
  buildTap()
  await bundleSpecs(specs)
  const env = { ...process.env, KUBEVIGIL_BUNDLED_SPECS: '1' }
  const { status, error } = spawnSync('tap', args, { stdio: 'inherit', env })
  if (error) throw new Error(`tap did not run (${error.message}). Start this script with npm.`)
  return status ?? 1
}
