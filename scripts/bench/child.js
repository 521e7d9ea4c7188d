// One measurement in a process of its own: node child.js '<job as JSON>'
import { existsSync } from 'node:fs'

process.once('disconnect', () => process.exit(1))
const job = JSON.parse(process.argv[2])
// Node strips the types itself. A loader would weigh on the figures.
const files = ['ts', 'js'].map(extension => new URL(`work/${job.work}.${extension}`, import.meta.url))
const { default: work } = await import(files.find(existsSync))
process.send(await work(job), () => process.exit())
