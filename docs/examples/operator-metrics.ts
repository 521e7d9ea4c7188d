// A controller's metrics under the names of controller-runtime, so that dashboards made for that work.
import type { ControllerStatus, Reconciled } from 'kubevigil/controller'
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client'

export interface Metrics {
  registry: Registry
  onReconciled(reconciled: Reconciled): void
}

const results = { success: 'success', requeue: 'requeue_after', error: 'error', timeout: 'error' }

export function controllerMetrics(name: string, concurrency: number, statusOf: () => ControllerStatus): Metrics {
  const registry = new Registry()
  // Those of its work queue are labelled by `name`, and the others by `controller`.
  registry.setDefaultLabels({ controller: name, name })
  const registers = [registry]
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers })
  const seconds = (name: string, help: string): Histogram =>
    new Histogram({ name, help, registers, buckets: exponentialBuckets(0.001, 2, 18) })
  const gauge = (name: string, help: string, read: (status: ControllerStatus) => number): void => {
    const made: Gauge = new Gauge({ name, help, registers, collect: () => made.set(read(statusOf())) })
  }
  const running = ({ active }: ControllerStatus): number[] => active.map(({ runningMs }) => runningMs / 1000)

  gauge('controller_runtime_active_workers', 'Reconciles under way', ({ active }) => active.length)
  gauge('controller_runtime_max_concurrent_reconciles', 'Reconciles allowed at once', () => concurrency)
  gauge('leader_election_master_status', '1 while this process leads', ({ phase }) => Number(phase !== 'standby'))
  gauge('workqueue_depth', 'Objects that wait for their turn', ({ queued }) => queued)
  gauge('workqueue_longest_running_processor_seconds', 'Age of the oldest reconcile', status => running(status)[0] ?? 0)
  gauge('workqueue_unfinished_work_seconds', 'Age of all reconciles under way', status =>
    running(status).reduce((sum, each) => sum + each, 0),
  )
  const total = new Counter({
    name: 'controller_runtime_reconcile_total',
    help: 'Reconciles',
    labelNames: ['result'],
    registers,
  })
  const errors = counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed')
  const adds = counter('workqueue_adds_total', 'Objects that have been through the queue')
  const retries = counter('workqueue_retries_total', 'Objects that were put back with a delay')
  const duration = seconds('controller_runtime_reconcile_time_seconds', 'How long a reconcile took')
  const work = seconds('workqueue_work_duration_seconds', 'How long an object was out of the queue')
  const wait = seconds('workqueue_queue_duration_seconds', 'How long an object waited for its turn')
  for (const result of Object.values(results)) total.inc({ result }, 0)

  return {
    registry,
    onReconciled({ outcome, durationMs, waitedMs }) {
      total.inc({ result: results[outcome] })
      adds.inc()
      if (outcome !== 'success') retries.inc()
      if (results[outcome] === 'error') errors.inc()
      for (const histogram of [duration, work]) histogram.observe(durationMs / 1000)
      wait.observe(waitedMs / 1000)
    },
  }
}
