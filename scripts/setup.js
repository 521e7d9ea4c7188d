// Makes a fresh clone ready: installs what is lacking, then builds. It takes the flags of build.js.
import { root } from './build/entries.js'
import { ensureInstalled } from './build/install.js'

ensureInstalled(root)
await import('./build.js')
