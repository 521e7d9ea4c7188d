import { readFileSync } from 'node:fs'

export const MiB = 1024 * 1024

/** Returns a function that reads the time and the CPU time, of all threads, spent since now. */
export function startMeter() {
  const cpuBefore = process.cpuUsage()
  const startedAt = performance.now()
  return () => {
    const { user, system } = process.cpuUsage(cpuBefore)
    return { wallMs: performance.now() - startedAt, cpuMs: (user + system) / 1000 }
  }
}

export const residentMiB = () => process.memoryUsage.rss() / MiB

export function peakMiB() {
  // On Linux, maxRSS starts from the size of the parent process.
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS / 1024
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) / 1024
}
