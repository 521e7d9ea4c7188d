// What each client makes of a fault. The three meet it together, each behind a relay of its own.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'
import { type Relay, startRelay } from '../../lib/testing/relay.js'
import { until } from '../../spec/support/until.js'
import type { RealNode } from '../real-node/node.js'
import { counter, createPod, runPod, shell } from '../real-node/workloads.js'
import { byClient, clients, Subject } from './subject.js'

type Fault = (relays: Relay[]) => unknown
type Judge = (subject: Subject, faultAt: number) => Promise<string>

const patienceMs = 20_000
const secondsSince = (at: number): string => `${((performance.now() - at) / 1000).toFixed(1)} s`
const happens = (condition: () => unknown): Promise<unknown> => until(condition, 'it', patienceMs).catch(() => false)

export async function benchFaults(node: RealNode): Promise<void> {
  /** Starts the clients, waits until each says `cue`, causes the fault, and gives each one's verdict. */
  async function trial(words: string[], cue: string, fault: Fault, judge: Judge): Promise<string[]> {
    const relays = await Promise.all(clients.map(() => startRelay({ port: node.port })))
    const subjects = clients.map((client, index) => {
      const kubeconfig = node.writeKubeconfig({ server: `https://127.0.0.1:${relays[index]!.port}` })
      return new Subject(node, client, words, kubeconfig).listen()
    })
    try {
      await Promise.all(subjects.map(subject => subject.says(cue)))
      const faultAt = performance.now()
      await fault(relays)
      return await Promise.all(subjects.map(subject => judge(subject, faultAt)))
    } finally {
      await Promise.all([...subjects.map(subject => subject.stop()), ...relays.map(relay => relay.close())])
    }
  }

  const ending = async (subject: Subject): Promise<string> =>
    (await happens(() => subject.exitCode !== undefined)) ? `exit ${subject.exitCode}` : 'still waiting'

  async function followCounter(name: string, fault: Fault): Promise<string[]> {
    await runPod(node, name, counter)
    const stopSoon: Fault = async relays => {
      await fault(relays)
      await until(() => kubectl('exec', name, '--', 'touch', '/tmp/stop').catch(() => delay(500)))
    }
    return trial(['logs', '--follow', name], '\n40\n', stopSoon, async (subject, faultAt) => {
      const lastCame = (await happens(() => subject.text.includes('last'))) && secondsSince(faultAt)
      const lines = subject.text.trim().split('\n')
      const isWhole = lines.pop() === `last ${lines.length}` && lines.every((line, index) => line === `${index + 1}`)
      return `${isWhole ? `complete after ${lastCame}` : 'cut'}, ${await ending(subject)}`
    })
  }

  const kubectl = (...words: string[]): Promise<unknown> =>
    promisify(execFile)(node.kubectl, ['--kubeconfig', node.kubeconfig, '--cache-dir', node.folder, ...words])
  const printed: Judge = async subject =>
    `${await ending(subject)}: ${subject.text.trim().split('\n').join(' ') || 'nothing'}`
  const sleeper = (fault: Fault): Promise<string[]> =>
    trial(
      ['exec', 'idle', '--', 'sh', '-c', 'sleep 1; echo begun; sleep 600'],
      'begun',
      fault,
      async (subject, faultAt) => `${await ending(subject)} after ${secondsSince(faultAt)}`,
    )
  const reset: Fault = relays => relays.forEach(relay => relay.reset())
  const blackHole: Fault = relays => relays.forEach(relay => relay.blackHole())
  const restartKubelet: Fault = () => node.kubelet.restart()
  const restartServer: Fault = () => node.replicas[0].restart({ graceMs: 1000 })

  const trials: Record<string, () => Promise<string[]>> = {
    async 'Logs, before the container starts'() {
      await createPod(node, 'late', 'echo one; sleep 1', { initContainers: [shell('init', 'sleep 8')] })
      await delay(2000)
      return trial(['logs', '--follow', 'late'], '', () => {}, printed)
    },
    'Logs; a reset': () => followCounter('reset', reset),
    'Logs; a black hole': () => followCounter('black-hole', blackHole),
    'Logs; the kubelet restarts': () => followCounter('kubelet', restartKubelet),
    'Logs; kube-apiserver restarts': () => followCounter('apiserver', restartServer),
    async 'Logs; the container restarts'() {
      const script =
        'if [ -e /state/ran ]; then echo two; sleep 2; else touch /state/ran; echo one; sleep 6; exit 7; fi'
      await runPod(node, 'twice', '', {
        restartPolicy: 'OnFailure',
        volumes: [{ name: 'state', emptyDir: {} }],
        containers: [shell('main', script, { volumeMounts: [{ name: 'state', mountPath: '/state' }] })],
      })
      return trial(['logs', '--follow', 'twice'], 'one', () => {}, printed)
    },
    'Exec; a black hole': () => sleeper(blackHole),
    'Exec; the kubelet restarts': () => sleeper(restartKubelet),
    'Exec; kube-apiserver restarts': () => sleeper(restartServer),
    async 'Port-forward; a reset'() {
      const answers = async (subject: Subject): Promise<unknown> => {
        const socket = await subject.dial()
        socket.write('hello')
        return once(socket, 'data', { signal: AbortSignal.timeout(5000) }).catch(() => false)
      }
      return trial(['port-forward', 'idle', ':7'], ' ->', reset, async subject =>
        (await delay(1000).then(() => answers(subject))) ? 'the next connection works' : 'serves no more',
      )
    },
  }

  await runPod(node, 'idle', 'nc -ll -p 7 -e cat')
  const rows: Record<string, object> = {}
  for (const [title, run] of Object.entries(trials)) rows[title] = byClient(await run())
  console.table(rows)
}
