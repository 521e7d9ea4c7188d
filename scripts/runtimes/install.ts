// Installs ahead of time what test:runtimes and check:package would install on first use.
import { runtimes } from './runtimes.js'

for (const runtime of runtimes) runtime.locate()
