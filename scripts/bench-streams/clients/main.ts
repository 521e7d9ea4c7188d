// node main.ts CLIENT WORD...: takes the part of kubectl's command line that the benchmark uses.
// Node strips the types itself. A loader would weigh on the figures.
import { Socket } from 'node:net'
import { parseArgs } from 'node:util'

const flag = { type: 'boolean' } as const
const text = { type: 'string' } as const
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { follow: flag, stdin: flag, selector: text, 'all-containers': flag, 'max-log-requests': text },
})
const [client, verb, name, ...rest] = positionals as [string, string, string, ...string[]]
// Unlike `process.stdout` it never blocks the process, so it behaves as a program's files and sockets do.
const output = new Socket({ fd: 1, readable: false }).setMaxListeners(0)

const job = {
  verb,
  name,
  command: rest,
  labelSelector: values.selector,
  input: values.stdin ? process.stdin : undefined,
  output,
  port: Number(rest[0]?.slice(1)),
  announce: (localPort: number): unknown => output.write(`Forwarding from 127.0.0.1:${localPort} ->\n`),
}
export type Job = typeof job

await (await import(`./${client}.ts`)).default(job)
