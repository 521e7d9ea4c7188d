// Runs each spec in a process of its own, and reports in TAP. tap's own runner hooks the module loader of every
// process, which costs a sixth of the suite's time, and does not start on the oldest supported Node.
import { execFile } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { bundleOf, bundleSpecs, withSourcePositions } from './bundle.js'

export interface RunOptions {
  /** How many specs run at once. */
  readonly jobs: number
  readonly timeoutSeconds: number
  /** The executable, if it is not the one that runs this. */
  readonly node?: string
}

interface Outcome {
  readonly output: string
  readonly total: number
  readonly pass: number
  /** Why the spec failed, if it did. */
  readonly problem?: string
}

// For a spec whose own timeout cannot fire, or does not end it.
const killAfterSeconds = 30

export function specsIn(folder: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map(name => join(folder, name))
  return paths.filter(path => path.endsWith('.spec.js')).sort()
}

function runBundle(node: string, bundle: string, timeoutSeconds: number): Promise<Outcome> {
  const env = {
    ...process.env,
    // Specs trust only authorities of their own, and every process that starts would parse the machine's.
    NODE_EXTRA_CA_CERTS: undefined,
    TAP_TIMEOUT: String(timeoutSeconds),
    TAP_FAIL_SKIP: '1',
    TAP_FAIL_TODO: '1',
    TAP_FAIL_ONLY: '1',
  }
  const limits = { timeout: (timeoutSeconds + killAfterSeconds) * 1000, maxBuffer: 2 ** 26 }
  return new Promise(resolve => {
    execFile(node, [bundle], { env, ...limits, killSignal: 'SIGKILL' }, (error, stdout, stderr) => {
      const [, total = 0, pass = 0] = /^# \{ total: (\d+), pass: (\d+)/m.exec(stdout) ?? []
      const problem = error ? `ended with ${error.signal ?? error.code}` : Number(pass) ? undefined : 'asserted nothing'
      resolve({
        output: stdout.replace(/^TAP version.*\n/, '') + stderr,
        total: Number(total),
        pass: Number(pass),
        problem,
      })
    })
  })
}

/** Gives the exit code. What passed is shown in full only for a lone spec. */
export async function runSpecs(specs: string[], options: RunOptions): Promise<number> {
  if (specs.length === 0) throw new Error('There are no specs to run.')
  const { jobs, timeoutSeconds, node = process.execPath } = options
  const startedAt = performance.now()
  const queue = specs.values()
  const outcomes: Outcome[] = []
  // Inside the project, where its packages are found, and apart from any other run's.
  mkdirSync('.tap', { recursive: true })
  const folder = mkdtempSync(join('.tap', 'bundles-'))

  async function work(): Promise<void> {
    for (const spec of queue) {
      const begunAt = performance.now()
      const outcome = await runBundle(node, bundleOf(spec, folder), timeoutSeconds)
      const { output, problem } = outcome
      const time = `time=${Math.round(performance.now() - begunAt)}ms`
      if (problem || specs.length === 1) {
        const shown = problem
          ? `${await withSourcePositions(failuresIn(output), spec, folder)}\n# It ${problem}.`
          : output
        console.log(`# Subtest: ${spec}\n${shown.trimEnd().replace(/^/gm, '    ')}`)
      }
      console.log(`${problem ? 'not ok' : 'ok'} ${outcomes.push(outcome)} - ${spec} # ${time}`)
    }
  }

  try {
    await bundleSpecs(specs, folder)
    console.log(`TAP version 14\n1..${specs.length}`)
    await Promise.all(Array.from({ length: jobs }, work))
  } finally {
    rmSync(folder, { recursive: true })
  }
  const sum = (key: 'total' | 'pass'): number => outcomes.reduce((count, outcome) => count + outcome[key], 0)
  const failed = outcomes.filter(({ problem }) => problem).length
  console.log(`# { total: ${sum('total')}, pass: ${sum('pass')} }\n# ${failed} of ${specs.length} specs failed`)
  console.log(`# time=${Math.round(performance.now() - startedAt)}ms`)
  return failed > 0 ? 1 : 0
}

/** Drops the lines that only say what passed. */
function failuresIn(output: string): string {
  return output.replace(/^ *(ok .*|# Subtest.*|1\.\.\d+|)\n/gm, '')
}
