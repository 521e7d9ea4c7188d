import { createReadStream } from 'node:fs'
import path from 'node:path'

const maxKubeConfigBytes = 8 * 1024 * 1024

/** What settings depend on besides the options. Tests supply their own. */
export interface Surroundings {
  env: Readonly<Record<string, string | undefined>>
  /** A path that the user has typed, which is then their own as much as one in KUBECONFIG is. */
  typedKubeConfig?: string
  platform: string
  serviceAccountFolder: string
  stdinIsTerminal(): boolean
  readKubeConfig(file: string): Promise<Uint8Array>
}

/** Counts as it reads, since a pipe has no size: `--kubeconfig <(...)` is common. */
export async function readKubeConfig(file: string): Promise<Uint8Array> {
  const chunks: Buffer[] = []
  let size = 0
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    size += chunk.length
    if (size > maxKubeConfigBytes) throw new Error('it is larger than the limit of 8 MiB')
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export function realSurroundings(): Surroundings {
  return {
    env: process.env,
    platform: process.platform,
    serviceAccountFolder: '/var/run/secrets/kubernetes.io/serviceaccount',
    stdinIsTerminal: () => Boolean(process.stdin?.isTTY),
    readKubeConfig,
  }
}

export function pathsOf({ platform }: Surroundings): path.PlatformPath {
  return platform === 'win32' ? path.win32 : path.posix
}
