import { lazyModule } from './lazy-module.js'

export const loadYaml = /* @__PURE__ */ lazyModule(() => import('./yaml.js'))

/**
 * JSON or YAML as plain data. The YAML parser is large, so JSON never loads it.
 * Throws a plain Error that gives the reason and quotes nothing from the text.
 */
export async function parseData(text: string): Promise<unknown> {
  if (text.trim() === '') return null
  try {
    return JSON.parse(text)
  } catch {
    return (await loadYaml()).parseYaml(text).value
  }
}
