// Keeps etcd's account and the client's side by side, for the witness to compare.
import { fork } from 'node:child_process'
import { falseAlarms, falseFreshness } from './status-witness.js'
import { now, recordStalls } from './time.js'
import { changesOf, judge, lagsOf } from './witness.js'

const silentDeathBoundMs = 6000
const liveConnectionBoundMs = 15_000
// A check that was sent during a fault can fail after it.
const aftermathMs = 8000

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
    dials: {},

    startSubject(route, clientOptions) {
      const subject = fork(new URL('subject.js', import.meta.url), { execArgv: [] })
      const crash = code => {
        throw new Error(`The client's process ended with code ${code}.`)
      }
      subject.on('exit', crash).on('message', ({ index, log, entry, dials }) => {
        if (log) logs[index][log].push(entry)
        else record.dials[route] = dials
      })
      const own = watches.map((watch, index) => ({ ...watch, index })).filter(watch => watch.route === route)
      subject.send({ clientOptions, watches: own })
      stops.push(() => subject.off('exit', crash).kill())
    },

    allSynced: () => logs.every(({ events }) => events.some(event => event.type === 'SYNCED')),
    allFresh: () => logs.every(({ statuses }) => statuses.at(-1)?.staleSince === null),
    allPast: revision => logs.every(({ events }) => events.findLast(event => event.revision)?.revision > revision),

    /** `spans` say when each stage ran, and `failedChecks` when a replica was unwell for whatever reason. */
    verdicts: (spans, failedChecks) =>
      watches.map((watch, index) => {
        const { events, statuses, errors } = logs[index]
        const changes = changesOf(writes[watch.resource], watch.matches)
        const { faults, seenAt } = judge(changes, events)
        faults.push(...needlessRelists(statuses.at(-1).relists))

        const isInRun = ({ at }) => at >= spans[0].from
        const lags = lagsOf(changes, seenAt, { ...boundsOf(watch, spans), stalls }).filter(isInRun)
        const samples = statuses.filter(isInRun)
        const alarms = [
          ...samples.filter(sample => sample.staleSince !== null),
          ...errors.filter(error => error.code === 'VIGIL_STALE'),
        ].map(({ at }) => at)
        const troubles = [...spans.filter(({ stage }) => stage.troubles?.(watch)), ...failedChecks, ...stalls]
        const withAftermath = troubles.map(({ from, to }) => ({ from, to: to + aftermathMs }))
        return {
          ...watch,
          faults,
          lags,
          samples,
          falselyFresh: falseFreshness(samples, lags).map(({ at }) => at),
          falseAlarms: falseAlarms(alarms, lags, withAftermath),
        }
      }),

    close: () => stops.forEach(stop => stop()),
  }
  return record
}

function boundsOf({ route }, spans) {
  const hidden = spans.filter(({ stage }) => stage.isBehindLiveConnection || (route === 'gateway' && stage.troubles))
  return { boundMs: silentDeathBoundMs, spans: hidden.map(span => ({ ...span, boundMs: liveConnectionBoundMs })) }
}

/** A relist may skip changes, so it is excused only by a 410 or a resource that went away. */
function needlessRelists({ expired, moved, ...others }) {
  return Object.entries(others).flatMap(([cause, count]) => (count > 0 ? [`${count} relists with cause ${cause}`] : []))
}

function essentials({ metadata: { uid, labels, annotations }, spec }) {
  return { metadata: { uid, labels, annotations: { mark: annotations?.mark } }, spec: { nodeName: spec?.nodeName } }
}
