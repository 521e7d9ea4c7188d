const has = (plan, name) => plan.faults.some(fault => fault.name === name)
const freshness = 'watch/freshness/rules.ts'
const isBounded = plan => plan.options.maxLagMs < 20_000
const isHealthy = plan => plan.healthy && plan.wire.checked
const escapes = plan => plan.timed && plan.wire.checked
const overlaps = plan => plan.wire.protocol === 'h2' && plan.wire.checked && !plan.healthy
const abortsWhileBusy = ({ options, restarts }) =>
  options.ackWindow < 3 && Array.isArray(options.namespace) && restarts.some(({ how }) => how === 'signal')

/**
 * Realistic mistakes, as `[name, file in lib/, text that it holds once, what replaces that]`.
 * A rare one also has a test for the plans that could show it, which saves running the others.
 */
const rows = [
  [
    "watch from an item's version, not the list's",
    'watch/listing.ts',
    'return version',
    'return [...journal.snapshot().batches].flat().at(-1)?.[2] ?? version',
  ],
  [
    'infer deletes from a failed list',
    'watch/listing.ts',
    'batches.close()',
    'batches.close(), await journal.endList(signal)',
  ],
  ['take a cut list for a whole one', 'source/paged-list.ts', 'decoder.end()', ''],
  ['infer no deletes', 'watch/events/journal.ts', 'this.#ledger.unseenKeys()', '[]'],
  [
    'trust what an abandoned list saw',
    'watch/events/ledger.ts',
    'beginList(): void {',
    'beginList() { if (this.hasUnseen) return',
  ],
  ['ignore the uid', 'watch/events/ledger.ts', 'uid: string): boolean {', 'uid) { return true'],
  ['report unchanged objects', 'watch/events/journal.ts', 'known === mark &&', 'false &&'],
  [
    'order versions as numbers',
    'watch/events/journal.ts',
    'known === mark &&',
    'known && !(Number(resourceVersion) > Number(splitMark(known)[1])) &&',
  ],
  ['leave sharding to the server', 'watch/events/journal.ts', 'shardFilter(shard)', '() => true'],
  ['leave the selectors off the watch', 'source/collection.ts', '...this.selectors, watch:', 'watch:'],
  ['checkpoint the event in hand', 'watch/events/outbox.ts', 'Number(this.#inHand)', '0'],
  ['checkpoint a version in mid-list', 'watch/events/journal.ts', 'this.version = null\n', ''],
  ['skip a bad frame', 'wire/frame-reader.ts', 'this.#damage = thrown', ''],
  ['never list past a bad frame', 'watch/transitions.ts', 'strikesBeforeRelist =', 'strikesBeforeRelist = Infinity *'],
  ['miss a 410 in a frame', 'api/status.ts', '? object.code :', '? 503 :'],
  ['relist after any failure', 'watch/policy.ts', ": 'retry'", ": 'relist'"],
  ['give up after the sync', 'watch/transitions.ts', 'state.synced || state.attemptsLeft', 'state.attemptsLeft'],
  ['ignore Retry-After', 'api/retry.ts', 'if (retryAfterMs !== undefined)', 'if (false)'],
  ['never lengthen the backoff', 'api/retry.ts', '2 ** attempt', '1'],
  ['redial as slowly as after a refusal', 'api/retry.ts', 'ranges[kind]', 'ranges.refusal', plan => plan.timed],
  [
    'never probe for a restore',
    'watch/transitions.ts',
    'doubtful = suspects &&',
    'doubtful = false &&',
    plan => has(plan, 'etcd restore'),
  ],
  ['stay on a connection after GOAWAY', 'watch/attempt.ts', 'link?.onDraining?.(', 'void (', escapes],
  ['have no idle timer', 'api/guard.ts', 'this.#timer.start()', ''],
  ['call a held-back watch current', freshness, 'now - heldSince >= graceMs', 'false'],
  ['announce SYNCED after one namespace', 'watch/merged/merged-watch.ts', 'this.#unsynced.size > 0', 'false'],
  [
    'deliver waiting events after a stop',
    'watch/events/outbox.ts',
    '(this.#closed) return done',
    '(this.#closed && this.waitingSince === null) return done',
  ],
  ['let a backoff outlive a stop', 'api/clock.ts', 'onAbort(signal, wake)', '() => {}'],
  [
    "drop a prefetched page's rejection",
    'source/paged-list.ts',
    'opening.catch(',
    'void (',
    plan => plan.options.pageSize < 4 && plan.names > 5 && plan.faults.length > 3,
  ],
  ['merge a backlog across uids', 'cache/backlog.ts', '[older, newer]', '[newer]'],
  ['keep old index entries', 'cache/store.ts', 'this.delete(key)', ''],
  ['let a proof last for ever', freshness, 'now >= proof + state.boundMs', 'false', isBounded],
  ['date staleness from when it shows', freshness, 'isUnproven ? (proof ?? startedAt)', 'isUnproven ? now', isBounded],
  ['take a read for a proof', freshness, 'compareVersions(deliveredVersion, resourceVersion)! >= 0', 'true', isBounded],
  [
    'take a timely end for a proof',
    'watch/freshness/driver.ts',
    'await consistentRead(via, target!, { clock, signal, timeoutMs: cacheWaitMs - 100 })',
    'stream.taken.version',
    plan => isBounded(plan) && has(plan, 'replica without its store'),
  ],
  ['have no proof but versions', 'watch/freshness/driver.ts', 'if (found === undefined)', 'if (true)', isHealthy],
  [
    'ignore what a short watch finds',
    'source/short-watch.ts',
    'count++',
    ';',
    plan => isBounded(plan) && has(plan, 'silent streams'),
  ],
  ['deliver again what two streams share', 'watch/attempt.ts', 'this.#overlap.count++', '', overlaps],
  [
    'date a list from its end',
    'watch/listing.ts',
    'asOf: askedAt',
    'asOf: clock.now()',
    plan => isBounded(plan) && plan.pace === 'stalling',
  ],
  ['ignore a failing check', freshness, "server: verdict === 'failing'", 'server: false', escapes],
  [
    'take lag for a restore',
    'source/probe.ts',
    '!(await storeHasReached(collection, version, own))',
    'true',
    plan => has(plan, 'lagging cache'),
  ],
  ['check twice as often', 'transport/checks/rules.ts', 'checkPeriodMs = 5000', 'checkPeriodMs = 2500', isHealthy],
  [
    'stay on a replica that shuts down',
    'transport/checks/requests.ts',
    "text.includes('[-]shutdown failed')",
    'false',
    escapes,
  ],
  [
    'move to a replica on trust',
    'transport/checks/replacement-search.ts',
    'replacement && trial.passed &&',
    'replacement &&',
    escapes,
  ],
  ['never leave a failing replica', 'transport/checked-pool.ts', 'this.#search.review(check)', '', escapes],
  [
    'checkpoint what is not acknowledged',
    'watch/events/outbox.ts',
    'this.#unfinished ? 0 :',
    '',
    plan => plan.options.ack,
  ],
  [
    'keep a namespace that has left',
    'watch/merged/selected-namespaces.ts',
    "event.type === 'DELETED'",
    'false',
    plan => plan.namespacesChange,
  ],
  ['miss a stop while the window is full', 'watch/driver.ts', 'this.#parts.owner.onClose?.()', '', abortsWhileBusy],
  [
    "hide a poll's backlog from listeners",
    'watch/events/outbox.ts',
    'this.#settings.onBacklog()',
    '',
    plan => plan.options.pollIntervalMs,
  ],
]

// Seeds to try first, for bugs that take long to find. One that no longer shows its bug only costs the full search.
const likelySeeds = {
  'miss a stop while the window is full': 22_485,
  'date a list from its end': 2434,
  'trust what an abandoned list saw': 1137,
  "drop a prefetched page's rejection": 1152,
  'check twice as often': 748,
  'deliver again what two streams share': 776,
  'take lag for a restore': 362,
  'take a read for a proof': 353,
}

export const bugs = rows.map(([name, file, find, put, suits]) => ({
  name,
  file,
  find,
  put,
  suits,
  likelySeed: likelySeeds[name],
}))
