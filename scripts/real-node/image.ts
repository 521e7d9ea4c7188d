import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { busybox } from './programs.js'

/** The node's only image, made from the machine's static busybox, since the node can reach no registry. */
export const image = 'docker.io/library/busybox:1'

/** The image as an archive for `ctr images import`. `folder` is for its parts. */
export function buildImage(folder: string): Buffer {
  const root = join(folder, 'root')
  for (const name of ['bin', 'etc', 'tmp']) mkdirSync(join(root, name), { recursive: true })
  copyFileSync(busybox, join(root, 'bin/busybox'))
  for (const tool of execFileSync(busybox, ['--list'], { encoding: 'utf8' }).trim().split('\n')) {
    if (tool !== 'busybox') symlinkSync('busybox', join(root, 'bin', tool))
  }
  execFileSync('tar', ['-C', root, '--owner=0', '--group=0', '-cf', join(folder, 'layer.tar'), '.'])
  const digest = createHash('sha256').update(readFileSync(join(folder, 'layer.tar')))
  const config = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/bin'], Cmd: ['sleep', 'inf'] },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
  }
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config))
  writeFileSync(
    join(folder, 'manifest.json'),
    JSON.stringify([{ Config: 'config.json', RepoTags: [image], Layers: ['layer.tar'] }]),
  )
  return execFileSync('tar', ['-C', folder, '-c', 'config.json', 'manifest.json', 'layer.tar'], { maxBuffer: 2 ** 26 })
}
