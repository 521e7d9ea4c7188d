// The node's user, mount, pid and network namespaces. Its root is an unprivileged id outside them, since a kubelet that
// is the machine's own root rewrites kernel settings, even from a user namespace.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { createInterface } from 'node:readline'

/** The kubelet refuses a loopback address. This one is of the documentation range, and exists only in the namespace. */
export const nodeAddress = '192.0.2.1'

const idCount = 65_536
const firstIdForRoot = 200_000
const variable = 'KUBEVIGIL_NODE_NAMESPACES'
export const systemPath = '/usr/sbin:/usr/bin:/sbin:/bin'

// The last process is the pid namespace's init: when its input ends with ours, the kernel ends all the rest.
const setUp = `
  ip link set lo up
  ip address add ${nodeAddress}/32 dev lo
  hostname node
  for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs $folder; done
  mount --make-rshared /
  echo ready
  while read -r _; do :; done`
const afterMapping = `
  echo unshared; read -r _
  exec setpriv --reuid 0 --regid 0 --clear-groups unshare --mount --net --uts --pid --fork --mount-proc bash -ec "$0"`

export interface Namespaces {
  /** A command line that runs the given one as the node's root. Killing it kills the program. */
  inside(command: string[]): { command: string; args: string[] }
  /** The id that the node's root has for this process. */
  readonly rootId: number
}

/** Runs a command, as this user and with this machine's files, in the network of new namespaces. Gives its exit code. */
export async function runInNamespaces([command, ...args]: string[]): Promise<number> {
  const isRoot = process.getuid!() === 0
  const options = { cwd: '/', env: { PATH: systemPath }, detached: true }
  const holder = spawn('unshare', ['--user', '--keep-caps', 'bash', '-ec', afterMapping, setUp], options)
  let complaint = ''
  holder.on('error', error => (complaint += error.message))
  holder.stderr.on('data', text => (complaint += text))
  const closed = new Promise(resolve => holder.on('close', resolve))
  const lines = createInterface(holder.stdout)[Symbol.asyncIterator]()
  const nextStep = async (): Promise<void> => {
    if (!(await lines.next()).done) return
    await closed
    throw new Error(`This machine cannot run a node, which needs Linux user namespaces: ${complaint.trim()}`)
  }
  try {
    await nextStep()
    const pid = holder.pid!
    if (isRoot)
      for (const map of ['uid', 'gid']) writeFileSync(`/proc/${pid}/${map}_map`, `0 ${firstIdForRoot} ${idCount}`)
    else mapSubordinateIds(pid)
    holder.stdin.write('\n')
    await nextStep()
    const join = ['--target', String(pid), '--net', ...(isRoot ? [] : ['--user', '--preserve-credentials'])]
    const env = { ...process.env, [variable]: JSON.stringify({ pid, isRoot }) }
    const child = spawn('nsenter', [...join, '--', command!, ...args], { env, stdio: 'inherit' })
    const [code] = await once(child, 'exit')
    return code ?? 1
  } finally {
    holder.stdin.destroy()
    await closed
  }
}

/** Those that `runInNamespaces` has made for this process, if it has. */
export function currentNamespaces(): Namespaces | undefined {
  if (!process.env[variable]) return undefined
  const { pid, isRoot } = JSON.parse(process.env[variable]) as { pid: number; isRoot: boolean }
  // An ordinary user's process is in the user namespace already.
  const user = isRoot ? ['--user', '--setuid', '0', '--setgid', '0'] : []
  const join = ['--target', String(pid), ...user, '--mount', '--net', '--uts', `--pid=/proc/${pid}/ns/pid_for_children`]
  const prelude = ['/usr/bin/env', `PATH=${systemPath}`, 'setpriv', '--pdeathsig', 'KILL']
  return {
    inside: command => ({ command: '/usr/bin/nsenter', args: [...join, '--', ...prelude, ...command] }),
    rootId: isRoot ? firstIdForRoot : 0,
  }
}

/** The user becomes the node's root, and the user's subordinate ids are the rest. */
function mapSubordinateIds(pid: number): void {
  const { username, uid, gid } = userInfo()
  for (const [kind, own] of Object.entries({ uid, gid })) {
    const ranges = readFileSync(`/etc/sub${kind}`, 'utf8').split('\n')
    const [, first, count] = ranges.map(line => line.split(':')).find(([name]) => name === username) ?? []
    if (!first) throw new Error(`This user cannot run a node: /etc/sub${kind} gives ${username} no subordinate ids.`)
    execFileSync(`new${kind}map`, [pid, 0, own, 1, 1, first, count].map(String))
  }
}
