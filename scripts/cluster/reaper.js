// Outlives its parent, however that ends, to kill the parent's programs and remove its folder.
// Reads "+pid" when a program starts and "-pid" when it has ended; the end of input is the signal.
import { rmSync } from 'node:fs'
import { createInterface } from 'node:readline'

const running = new Set()
for await (const line of createInterface({ input: process.stdin })) {
  running[line[0] === '+' ? 'add' : 'delete'](Number(line.slice(1)))
}
for (const pid of running) {
  try {
    process.kill(pid, 'SIGKILL')
  } catch {
    // It ended with the parent.
  }
}
rmSync(process.argv[2], { recursive: true, force: true, maxRetries: 10 })
