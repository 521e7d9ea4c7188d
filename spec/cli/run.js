import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startTestServer } from '../../lib/testing/index.js'
import { until } from '../support/until.js'

export const fromRoot = path => fileURLToPath(new URL(`../../${path}`, import.meta.url))

/** Starts the built command, or another script. `through` is a program that starts it in turn. */
export function run(t, args, { env, through = [], node = [], script = 'dist/esm/cli.js', ...options } = {}) {
  const [program, ...rest] = [...through, process.execPath, ...node, fromRoot(script), ...args]
  const child = spawn(program, rest, { env: { ...env }, ...options })
  t.teardown(() => child.kill('SIGKILL'))
  let hasEnded = false
  const command = {
    child,
    stdout: '',
    stderr: '',
    exit: once(child, 'close').then(([code, signal]) => ((hasEnded = true), code ?? signal)),
    /** Whole lines only. */
    events: () => command.stdout.split('\n').slice(0, -1).map(JSON.parse),
    story: () => command.events().map(({ type, object, cause }) => `${type} ${cause ?? object.metadata.name}`),
    async says(text, stream = 'stdout') {
      await until(() => hasEnded || command[stream].includes(text), `${stream} holds ${text}`)
      if (!command[stream].includes(text)) throw new Error(`It ended without "${text}": ${command.stderr}`)
    },
    stop(signal = 'SIGINT') {
      child.kill(signal)
      return command.exit
    },
  }
  for (const name of ['stdout', 'stderr']) child[name]?.setEncoding('utf8').on('data', text => (command[name] += text))
  return command
}

/** An embedded server, and a kubeconfig for it whose context is in namespace `web`. */
export async function setUp(t, serverOptions) {
  const server = await startTestServer(serverOptions)
  t.teardown(() => server.close())
  const folder = t.testdir()
  const { kubeconfig } = server
  kubeconfig.contexts.push({ name: 'web', context: { ...kubeconfig.contexts[0].context, namespace: 'web' } })
  const KUBECONFIG = join(folder, 'kubeconfig')
  writeFileSync(KUBECONFIG, JSON.stringify({ ...kubeconfig, 'current-context': 'web' }))
  const start = (line, options) =>
    run(t, line.split(' ').filter(Boolean), { cwd: folder, ...options, env: { KUBECONFIG, ...options?.env } })
  return { server, folder, start }
}

export const inWeb = (name, metadata, rest) => ({ metadata: { name, namespace: 'web', ...metadata }, ...rest })
