const queue = 'controller/work-queue.ts'
const loop = 'controller/controller.ts'
const elector = 'controller/election/elector.ts'
const term = 'controller/election/term.ts'
const writes = 'controller/write-log.ts'
const schedule = 'controller/schedule.ts'
const seen = 'cache/seen.ts'

/** Realistic mistakes, as `[name, file in lib/, text that it holds once, what replaces that]`. */
const rows = [
  ['queue a key that a worker has', queue, "if (withWorker) return void (withWorker.again = 'fast')", ''],
  ['forget an add during a reconcile', queue, "if (again === 'fast') this.add(key)", 'if (again) return'],
  ['drop a delayed add behind a past one', queue, 'this.#delayed.delete(key)', ''],
  ['leave delayed adds running after close', queue, 'of this.#delayed.values()) cancel()', 'of []) cancel()'],
  ['never retry a failure', schedule, 'this.#queue.addRateLimited(key)', ''],
  ['ignore the concurrency', loop, 'busy >= concurrency', 'false'],
  ['reconcile from a stale cache', loop, 'if (reconcileWhileStale) return null', 'return null'],
  ['not wait for a write to be cached', loop, 'undefined) return isCached()', 'undefined) return true'],
  ['give a late write no time', loop, 'lateWriteMs = 5000', 'lateWriteMs = 0'],
  ['release the Lease before late writes land', loop, 'await Promise.all(this.#turns)', ''],
  ['trust a timer to end the term of a write', loop, '(this.#checkTerm(), client', '(client'],
  ['take an unknown outcome for a failure', writes, 'if (mayHaveApplied) expect', 'if (false) expect'],
  ['retry a create under a new name', writes, 'names.set(name, series)', 'names.delete(name)'],
  [
    "trust a warm cache to have the last leader's writes",
    'controller/caches/caches.ts',
    'if (predatesTerm)',
    'if (false)',
  ],
  ['trust a timer to end the term', term, 'if (this.#leftMs() <= 0) this.#expire()', ''],
  ['overlook that the machine slept', term, 'now.wall - this.#renewedAt.wall', '0'],
  [
    'lead from a late answer',
    elector,
    'this.#timing.renewDeadlineMs, sentAt)',
    'this.#timing.renewDeadlineMs, momentOf(this.#clock))',
  ],
  [
    "compare the Lease's time with our own",
    elector,
    'this.#clock.now() < this.#observed!.since',
    'this.#clock.wallTime() < Date.parse(this.#observed!.lease.spec.renewTime)',
  ],
  ['overlook renewals', elector, 'JSON.stringify(this.#observed.lease.spec) === JSON.stringify(lease.spec)', 'true'],
  ['take the Lease with no version', elector, '{ ...before, spec }', '{ metadata: this.#key, spec }'],
  ['take any event of the object for the write', 'cache/name-lookup.ts', 'target.resourceVersion === version', 'true'],
  ['take absence for proof', seen, 'if (metadata || !target.uid) {', '{'],
  ['overlook events on their way', 'cache/name-lookup.ts', ' || matches(labels)', ''],
  ['count a list that began before the write', seen, 'if (waiter.nextListCounts) ', ''],
  ['never fall back on a list', seen, 'watch.relist()', ''],
] as const

const pacingRows = [
  ['let its own write end a backoff', schedule, 'else if (!hasFailed) this', 'else this'],
  ['let its own writes wake it at once', schedule, 'return delayMs', 'return 0'],
  ['take every change during a reconcile for its own', schedule, '!changes.every(isOwn)', 'false'],
  ["take an empty write's version for its own", 'controller/own-changes.ts', 'if (!shape || !previous)', 'if (true)'],
  ['let changes starve a resync', queue, '++this.#slowPassedOver === slowShare', 'false'],
  ['resync only once', 'controller/caches/caches.ts', '      this.#resyncLater()\n    }, resyncMs)', '}, resyncMs)'],
  ['ignore the filter', 'controller/caches/triggers.ts', '!passes(cache, change)', 'false'],
  ['write to the successor of an object', 'resource/writes-subject.ts', 'ignoresUid && uid', 'false && uid'],
] as const

export const bugs = [...rows, ...pacingRows].map(([name, file, find, put], index) => {
  return { name, file, find, put, isOfPacing: index >= rows.length }
})
