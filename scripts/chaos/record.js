// Keeps etcd's account and the client's side by side, for the witness to compare.
import { fork } from 'node:child_process'
import { now, recordStalls } from './time.js'
import { changesOf, judge, lagsOf } from './witness.js'

export const boundMs = 6000

const etcdPrefixes = { pods: '/registry/pods/', 'widgets.example.com': '/registry/example.com/widgets/' }

/** Call it before the first object is created. The server must store JSON. */
export async function startRecord(etcd, watches) {
  const stalls = recordStalls()
  const logs = watches.map(() => ({ events: [], statuses: [], errors: [] }))
  const writes = {}
  const stops = []
  for (const [resource, prefix] of Object.entries(etcdPrefixes)) {
    writes[resource] = []
    const keep = ({ key, revision, value }) =>
      writes[resource].push({ key, revision, at: now(), object: value && essentials(JSON.parse(value)) })
    stops.push(await etcd.follow(prefix, keep))
  }

  const record = {
    stalls,
    logs,
    dials: 0,

    startSubject(clientOptions) {
      const subject = fork(new URL('subject.js', import.meta.url), { execArgv: [] })
      const crash = code => {
        throw new Error(`The client's process ended with code ${code}.`)
      }
      subject.on('exit', crash).on('message', ({ index, log, entry, dials }) => {
        if (log) logs[index][log].push(entry)
        else record.dials = dials
      })
      subject.send({ clientOptions, watches })
      stops.push(() => subject.off('exit', crash).kill())
    },

    allSynced: () => logs.every(({ events }) => events.some(event => event.type === 'SYNCED')),
    allPast: revision => logs.every(({ events }) => events.findLast(event => event.revision)?.revision > revision),

    verdicts: () =>
      watches.map(({ name, resource, matches }, index) => {
        const { events, statuses } = logs[index]
        const changes = changesOf(writes[resource], matches)
        const { faults, seenAt, live } = judge(changes, events)
        faults.push(...needlessRelists(statuses.at(-1).relists))
        return { name, faults, live, lags: lagsOf(changes, seenAt, { boundMs, statuses, stalls }) }
      }),

    close: () => stops.forEach(stop => stop()),
  }
  return record
}

/** A relist may skip changes, so it is excused only by a 410 or a resource that went away. */
function needlessRelists({ expired, moved, ...others }) {
  return Object.entries(others).flatMap(([cause, count]) => (count > 0 ? [`${count} relists with cause ${cause}`] : []))
}

function essentials({ metadata: { uid, labels, annotations }, spec }) {
  return { metadata: { uid, labels, annotations: { mark: annotations?.mark } }, spec: { nodeName: spec?.nodeName } }
}
