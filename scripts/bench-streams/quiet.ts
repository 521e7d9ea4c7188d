// What 200 logs cost while nothing is written.
import { setTimeout as delay } from 'node:timers/promises'
import { until } from '../../spec/support/until.js'
import type { RealNode } from '../real-node/node.js'
import { runPod, shell } from '../real-node/workloads.js'
import { byClient, clients, Subject } from './subject.js'

const [pods, containersEach] = [10, 20]

export async function benchQuiet(node: RealNode, seconds: number): Promise<void> {
  const containers = Array.from({ length: containersEach }, (_, index) => shell(`c${index}`, 'echo up; exec sleep inf'))
  const names = Array.from({ length: pods }, (_, index) => `quiet-${index}`)
  await Promise.all(names.map(name => runPod(node, name, '', { containers })))
  const words = ['logs', '--follow', `--selector=pod in (${names})`, '--all-containers', '--max-log-requests=200']
  const subjects = clients.map(client => new Subject(node, client, words).listen())
  try {
    await until(() => subjects.every(({ text }) => text === 'up\n'.repeat(pods * containersEach)), 'every log is open')
    const rows = await Promise.all(subjects.map(subject => measure(subject, seconds)))
    console.log(`${pods * containersEach} quiet logs for ${seconds} s`)
    console.table(byClient(rows))
  } finally {
    await Promise.all(subjects.map(subject => subject.stop()))
  }
}

/** Read each second, since a client may give up on a quiet stream and exit. */
async function measure(subject: Subject, seconds: number): Promise<object> {
  const { cpuMs: before, connections } = subject
  let row = {}
  for (let lasted = 1; lasted <= seconds; lasted++) {
    await delay(1000)
    if (subject.child.exitCode !== null) return { ...row, 'exit code': subject.child.exitCode }
    const percent = Number(((subject.cpuMs - before) / lasted / 10).toFixed(2))
    row = {
      connections,
      '% of a core': percent,
      'peak MiB': Math.round(subject.peakMiB) || undefined,
      'lasted, s': lasted,
    }
  }
  return row
}
