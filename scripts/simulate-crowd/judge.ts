// Holds a run to the promise that checks do no harm.
import type { Plan } from './plan.js'
import { type Library, type Look, play, type Run } from './play.js'

const slackMs = 2000

/** Resolves to what went wrong, if anything did. */
export async function judge(library: Library, plan: Plan): Promise<string | undefined> {
  const run = await play(library, plan, true)
  const total = (count: (status: Run['statuses'][number]) => number): number =>
    run.statuses.reduce((sum, status) => sum + count(status), 0)
  if (run.statuses.length !== plan.resources) return `start: ${run.errors[0]?.message}`
  if (run.server.lists > plan.resources) return `relist: ${run.server.lists} lists of ${plan.resources} resources`
  const blamed = run.looks.find(({ reasons }) => reasons.has('server'))
  if (blamed) return `false alarm: the server was called failing at ${blamed.atMs} ms`
  const unbounded = run.looks.find(({ bounds }) => bounds.size > 1 || !bounds.has(120_000))
  if (unbounded) return `bound: it was ${[...unbounded.bounds].map(String)} at ${unbounded.atMs} ms`
  const moves = total(({ reconnects }) => reconnects.dead + (plan.replacement ? 0 : reconnects.goaway))
  if (moves > 0) return `move: ${moves} streams were given up`

  if (plan.kind === 'strained') return compare(run, await play(library, plan, false), plan)
  if (run.arrivedAt.includes(Infinity)) return 'convergence: a change never came'
  if (plan.kind === 'outage') return judgeReturn(run, plan)
  // A reset does take the streams away, for as long as it takes to open and probe them again.
  const isReconnecting = ({ atMs, reasons }: Look): boolean =>
    plan.replacement?.how === 'reset' &&
    atMs % plan.replacement.everyMs < slackMs &&
    `${[...reasons]}` === 'disconnected'
  const stale = run.looks.find(look => look.reasons.size > 0 && !isReconnecting(look))
  if (stale) return `stale: a cache was ${[...stale.reasons]} at ${stale.atMs} ms`
  if (plan.kind === 'replaced') return undefined
  if (run.errors[0]) return `false alarm: ${run.errors[0].message}`
  const minutes = 10
  const checks = run.server.checks.filter(at => at > plan.lastsMs - minutes * 60_000).length
  const allowed = minutes * (12 * run.server.dials + 2 * plan.resources)
  return checks > allowed ? `check rate: ${checks} in ${minutes} minutes, where ${allowed} are allowed` : undefined
}

function compare(run: Run, control: Run, plan: Plan): string | undefined {
  const late = run.arrivedAt.findIndex((at, write) => Math.min(at, plan.lastsMs) > control.arrivedAt[write]! + slackMs)
  if (late >= 0) return `delay: write ${late} came at ${run.arrivedAt[late]} ms, not at ${control.arrivedAt[late]}`
  const isExcused = ({ atMs }: Look): boolean =>
    control.looks.some(other => other.isPaused && Math.abs(other.atMs - atMs) <= slackMs)
  const paused = run.looks.find(look => look.isPaused && !isExcused(look))
  if (paused) return `pause: the controller stood at ${paused.atMs} ms, for a cache that was ${[...paused.reasons]}`
  // A queue alone costs no stream, so even the control run has no excuse.
  const stood = plan.strains.every(({ refusedShare }) => refusedShare === 0) && run.looks.find(look => look.isPaused)
  return stood ? `pause: the controller stood at ${stood.atMs} ms, for a server that only queues` : undefined
}

function judgeReturn({ looks, reconciledAt }: Run, { outage }: Plan): string | undefined {
  const overAt = outage!.atMs + outage!.forMs
  const backAt = looks.find(({ atMs, isFollowing }) => atMs > overAt && isFollowing)?.atMs ?? Infinity
  if (!reconciledAt.some(at => at >= overAt && at <= backAt + 5000)) return `pause: no reconcile 5 s after ${backAt} ms`
  const stale = looks.find(({ atMs, reasons }) => atMs >= backAt + 15_000 && reasons.size > 0)
  return stale && `stale: a cache was ${[...stale.reasons]} at ${stale.atMs} ms, with streams back at ${backAt}`
}
