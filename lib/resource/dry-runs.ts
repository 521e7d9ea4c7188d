/** The results of dry runs, which look like those of writes, but which no cache will ever show. */
export const dryRuns = new WeakSet<object>()
