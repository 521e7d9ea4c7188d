/** Milliseconds on the system's monotonic clock, which all processes share. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000

const beatMs = 50
const stallMs = 250

/** Records the spans in which this process did not run. It hosts the balancer, so no byte moved in them. */
export function recordStalls() {
  const stalls = []
  let last = now()
  setInterval(() => {
    const at = now()
    if (at - last > stallMs) stalls.push({ from: last + beatMs, to: at })
    last = at
  }, beatMs).unref()
  return stalls
}
