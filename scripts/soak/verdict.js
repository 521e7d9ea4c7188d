export const allowedGrowth = 1.1

/** Takes censuses by their names. */
export function showCensus(rows) {
  const mebibytes = bytes => Number((bytes / 2 ** 20).toFixed(1))
  const shown = ({ heap, resident, ...counts }) => ({
    'heap MiB': mebibytes(heap),
    'resident MiB': mebibytes(resident),
    ...counts,
  })
  console.table(Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, shown(row)])))
}

/** Prints how far memory grew, and returns the failures. */
export function judgeMemory(baseline, later) {
  return ['heap', 'resident'].flatMap(name => {
    const growth = Math.max(...later.map(row => row[name])) / baseline[name]
    console.log(`Largest ${name} size: ${growth.toFixed(3)} times that after warm-up.`)
    return growth > allowedGrowth ? [`the ${name} size grew by more than 10%`] : []
  })
}

export function conclude(failures) {
  console.log(failures.length > 0 ? `FAILED: ${failures.join('; ')}.` : 'Passed.')
  if (failures.length > 0) process.exitCode = 1
}
