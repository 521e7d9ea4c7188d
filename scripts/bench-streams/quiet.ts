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
    const before = subjects.map(({ cpuMs }) => cpuMs)
    await delay(seconds * 1000)
    const rows = subjects.map(({ cpuMs, connections, peakMiB }, index) => ({
      connections,
      '% of a core': Number(((cpuMs - before[index]!) / seconds / 10).toFixed(2)),
      'peak MiB': Math.round(peakMiB),
    }))
    console.log(`${pods * containersEach} quiet logs for ${seconds} s`)
    console.table(byClient(rows))
  } finally {
    await Promise.all(subjects.map(subject => subject.stop()))
  }
}
