import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { bundleSpecs } from './bundle.js'

export const isSpec = (path: string): boolean => path.endsWith('.spec.js')

export function specsIn(folder: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map(name => join(folder, name))
  return paths.filter(isSpec).sort()
}

/** Runs tap with `args` and gives its exit code. A spec that is not among `specs` runs unbundled, through tsx. */
export async function runTap(specs: string[], args: string[]): Promise<number> {
  await bundleSpecs(specs)
  const env = { ...process.env, KUBEVIGIL_BUNDLED_SPECS: '1' }
  const { status, error } = spawnSync('tap', args, { stdio: 'inherit', env })
  if (error) throw new Error(`tap did not run (${error.message}). Start this script with npm.`)
  return status ?? 1
}
