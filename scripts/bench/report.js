// Prints results as Markdown tables.

const headings = {
  wallMs: 'Wall ms',
  cpuMs: 'CPU ms',
  firstMs: 'First event ms',
  peakMiB: 'Peak MiB',
  addedMiB: 'Added MiB',
  loopP99Ms: 'Loop delay p99 ms',
  loopMaxMs: 'Longest delay ms',
  perCpuSecond: 'Events per CPU second',
  parseMBps: 'JSON.parse MB/s',
  decodeMBps: 'Decoder MB/s',
  omittingMBps: 'With omitManagedFields',
  syncCpuMs: 'Sync CPU ms',
  relistCpuMs: 'Relist CPU ms',
  steadyMiB: 'Steady MiB',
  relistPeakMiB: 'Relist peak MiB',
  firstHeapMiB: 'Heap MiB after one',
  lastHeapMiB: 'Heap MiB after ten',
  liveMiB: 'Live MiB',
  storeMiB: 'Store MiB',
  connections: 'Connections',
  heapKB: 'Heap KB a watch',
  residentKB: 'Resident KB a watch',
  untouchedKB: 'The same before collecting',
  corePercent: '% of a core',
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

const format = value =>
  value.toLocaleString('en-US', value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 })

function printTable(head, rows) {
  const widths = head.map((title, column) => Math.max(title.length, ...rows.map(row => row[column].length)))
  const line = cells => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`
  console.log(`${[head, widths.map(width => '-'.repeat(width)), ...rows].map(line).join('\n')}\n`)
}

export function printFigures(title, results) {
  const entries = Object.entries(results)
  const names = Object.keys(headings).filter(name => entries.some(([, [first]]) => name in first))
  const cell = (rounds, name) => (name in rounds[0] ? format(median(rounds.map(figures => figures[name]))) : '')
  printTable(
    [title, ...names.map(name => headings[name])],
    entries.map(([label, rounds]) => [label, ...names.map(name => cell(rounds, name))]),
  )
}

/** Each target has a value for every round, and is judged by their median. */
export function printTargets(targets) {
  const rows = targets.map(({ claim, values, atMost, atLeast }) => {
    const middle = median(values)
    const met = atMost === undefined ? middle >= atLeast : middle <= atMost
    const spread = `${format(Math.min(...values))} to ${format(Math.max(...values))}`
    return [
      claim,
      atMost === undefined ? `≥ ${atLeast}` : `≤ ${atMost}`,
      format(middle),
      spread,
      met ? 'met' : 'missed',
    ]
  })
  printTable(['Figure', 'Target', 'Median', 'Range', 'Result'], rows)
}
