// npm run test:runtimes [-- part of a name]: the installed package on every runtime at once, against one real cluster.
import assert from 'node:assert/strict'
import { cpSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { startCluster } from '../cluster/cluster.js'
import { claim } from '../package/run.js'
import { programsFolder, startSetups, tryContexts } from '../package/setups.js'
import { Workspace } from '../package/workspace.js'
import { runtimes } from './runtimes.js'
import { Scenario } from './scenario.js'
import { checkStreams } from './streams.js'
import { bareEnvironment, Subject } from './subject.js'

const [wanted = ''] = process.argv.slice(2)
const chosen = runtimes.filter(({ name }) => name.toLowerCase().includes(wanted.toLowerCase()))
assert(chosen.length > 0, `No runtime is named like that. There are: ${runtimes.map(({ name }) => name).join('; ')}.`)
// Installing blocks this process, so it comes before the relays and proxies that run in it.
for (const runtime of chosen) runtime.locate()

const workspace = new Workspace()
const project = await workspace.install('runtimes', await workspace.pack(), programsFolder)
cpSync(fileURLToPath(new URL('programs', import.meta.url)), project, { recursive: true })

const cluster = await startCluster()
const place = { project, cluster }
try {
  await checkSetups(chosen.filter(runtime => !runtime.usesFetch))
  await checkConformance(chosen.filter(runtime => !runtime.refuses))
  for (const runtime of chosen.filter(({ refuses, usesFetch, under }) => !refuses && !usesFetch && !under)) {
    await claim(`${runtime.name}: logs, exec and port-forward`, () => checkStreams(runtime, place))
  }
} finally {
  await cluster.close()
}

async function checkSetups(rows) {
  const withSetups = await startSetups(cluster)
  const check = ({ name, locate, argumentsFor, exceptions = {}, refuses }) => {
    const command = [locate(), ...argumentsFor('try-contexts.js', place)]
    const exceptionFor = context => (refuses ? 'VIGIL_UNSUPPORTED_RUNTIME' : exceptions[context])
    return claim(`${name}: ${refuses ? 'a clear refusal' : 'credentials and routes'}`, () =>
      tryContexts(withSetups, command, { exceptionFor, cwd: project, env: bareEnvironment }),
    )
  }
  await Promise.all(rows.map(check))
}

async function checkConformance(rows) {
  const scenario = new Scenario(cluster)
  await scenario.seed()
  const all = await Promise.all(rows.map(runtime => Subject.start(runtime, place)))
  let subjects = all
  for (const [step, act] of Object.entries(scenario.steps)) {
    const check = await act(subjects)
    const held = await Promise.all(
      subjects.map(subject => claim(`${subject.runtime.name}: ${step}`, () => check(subject))),
    )
    subjects = subjects.filter((_, index) => held[index])
  }
  await Promise.all(all.map(subject => subject.close()))
}
