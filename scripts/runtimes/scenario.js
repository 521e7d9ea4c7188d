// What happens to the cluster and the network while the conformance program runs, and what the program must report.
import assert from 'node:assert/strict'
import { setTimeout as delay } from 'node:timers/promises'
import { digest } from './programs/conformance.js'

const path = '/api/v1/namespaces/conformance/configmaps'
const filler = 'päd😀'.repeat(25_000)
// Longer than a PING's interval and deadline together.
const frozenMs = 6000

const names = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}-${index}`)
/** 6 MB for everyone, which fills a stream's flow-control window several times. */
const common = names('common', 30)
/** 40 MB more for those that ask, which is more than a 32 MB heap holds. */
const bulk = names('bulk', 200)

export class Scenario {
  #cluster
  #texts = new Map()

  constructor(cluster) {
    this.#cluster = cluster
  }

  async seed() {
    await this.#cluster.admin.createNamespace('conformance')
    await Promise.all(common.map(name => this.#create(name, filler + name)))
    await Promise.all(bulk.map(name => this.#create(name, filler + name, { bulk: 'true' })))
  }

  /** Each step acts once on all subjects, and returns the check for one of them. */
  steps = {
    sync: async () => async subject => {
      const added = [...common, ...(subject.runtime.takesBulk ? bulk : [])].map(name => `ADDED ${name}`)
      const reports = await this.#expect(subject, [...added.sort(), 'SYNCED initial'])
      const protocols = new Set(reports.at(-1).sessions.map(session => session.protocol))
      if (!subject.runtime.usesFetch) assert.deepEqual([...protocols], ['h2'])
    },

    'live events': async () => {
      const events = await this.#change(0)
      return subject => this.#expect(subject, events)
    },

    'a black hole': async subjects => {
      for (const { relay } of subjects) relay.blackHole()
      const events = await this.#change(1)
      return subject => this.#expect(subject, events)
    },

    'freeze and thaw': async subjects => {
      for (const { child, relay } of subjects) {
        child.signal('SIGSTOP')
        relay.blackHole()
      }
      const [events] = await Promise.all([this.#change(2), delay(frozenMs)])
      for (const { child } of subjects) child.signal('SIGCONT')
      return subject => this.#expect(subject, events)
    },

    'a 410': async subjects => {
      for (const { relay } of subjects) relay.refuse()
      const events = await this.#change(3)
      await this.#cluster.expireHistory()
      await Promise.all(subjects.map(({ relay }) => relay.restore()))
      const net = events.map(event => event.replace(/^DELETED .*/, '$& (inferred)'))
      return subject => this.#expect(subject, [...net, 'SYNCED relist'], { inAnyOrder: true })
    },

    'a clean exit': async () => {
      await this.#create('last', '')
      return async subject => {
        assert.equal(await subject.child.ended(), 0, subject.child.stderr)
        assert.deepEqual(subject.takeEvents(), [])
        assert.deepEqual(subject.reports.at(-1), { closed: true })
        assert.equal(subject.child.stderr.replace(subject.runtime.expectedStderr ?? '', ''), '')
      }
    },
  }

  #create(name, text, labels) {
    this.#texts.set(name, text)
    return this.#cluster.admin.create(path, { metadata: { name, labels }, data: { text } })
  }

  /** Adds, changes, deletes and recreates an object each, and returns the events that this must cause. */
  async #change(round) {
    const { admin } = this.#cluster
    const [changed, deleted, recreated] = common.slice(round * 3)
    await this.#create(`new-${round}`, 'new')
    this.#texts.set(changed, 'changed')
    await admin.patch(`${path}/${changed}`, { data: { text: 'changed' } })
    for (const name of [deleted, recreated]) await admin.delete(`${path}/${name}`)
    await this.#create(recreated, 'recreated')
    return [
      `ADDED new-${round}`,
      `MODIFIED ${changed}`,
      `DELETED ${deleted}`,
      `DELETED ${recreated}`,
      `ADDED ${recreated}`,
    ]
  }

  async #expect(subject, events, { inAnyOrder } = {}) {
    await subject.child.waitFor(() => subject.untakenEvents.length >= events.length, `it reports ${events.at(-1)}`)
    const reports = subject.takeEvents()
    const arrange = list => (inAnyOrder ? list.toSorted() : list)
    assert.deepEqual(arrange(reports.map(report => report.event)), arrange(events))
    for (const { event, text } of reports) {
      const [type, name] = event.split(' ')
      if (type === 'ADDED' || type === 'MODIFIED') assert.equal(text, digest(this.#texts.get(name)), event)
    }
    return reports
  }
}
