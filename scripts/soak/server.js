// The embedded server, in a process of its own so that its memory is not the client's.
import { startTestServer } from 'kubevigil/testing'
import { setTimeout as delay } from 'node:timers/promises'

const server = await startTestServer({ historyLimit: 100 })
const { faults } = server
const object = step => ({ metadata: { name: 'progress' }, data: { step: String(step), padding: 'x'.repeat(1000) } })
server.create('configmaps', object(0))

const strikes = {
  reset: () => faults.reset(),
  // A watch moves only twice a minute for GOAWAY alone, so its stream is ended too.
  goaway() {
    faults.goAway()
    faults.endWatches()
  },
  'black hole': () => faults.blackHole(),
  'clean end': () => faults.endWatches(),
  410: () => faults.failWatches({ status: 410 }),
  429(watches) {
    faults.fail({ kind: 'watch', status: 429, times: watches })
    faults.endWatches()
  },
  'cut frame': () => faults.cutWatches(),
}

const commands = {
  describe: () => ({ clientOptions: server.clientOptions, kinds: Object.keys(strikes) }),

  /** The change comes after the fault, so only a watch that has reconnected can see it. */
  strike({ kind, step, watches }) {
    strikes[kind](watches)
    server.update('configmaps', object(step))
  },

  async settle({ watches }) {
    await faults.clear()
    while (server.openWatches !== watches) await delay(1)
    return server.counts
  },
}

process.on('disconnect', () => process.exit())
process.on('message', async ({ command, ...details }) => process.send((await commands[command](details)) ?? null))
process.send('ready')
