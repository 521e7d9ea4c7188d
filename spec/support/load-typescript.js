// The first thing that tap loads into a spec. `npm test` has bundled the spec; a bare `tap` has not.
import { existsSync } from 'node:fs'
import module from 'node:module'
import { bundleOf, resolve } from './bundled/hooks.js'

const bundled = process.env.KUBEVIGIL_BUNDLED_SPECS && existsSync(bundleOf(process.argv[1]))

if (!bundled) {
  await import('tsx')
  // A bundle brings its own.
  await import('./exact-assertions.js')
} else if (module.registerHooks) {
  module.registerHooks({ resolve })
} else {
  module.register('./bundled/hooks.js', import.meta.url)
}
