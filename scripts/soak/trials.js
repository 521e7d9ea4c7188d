/** Every fault makes every watch reconnect. The first `warmUp` faults come before the baseline. */
export const trials = {
  reconnects: { watches: 1, warmUp: 2100, faults: 10_010, ping: { intervalMs: 10, timeoutMs: 30 } },
  watches: { watches: 1000, warmUp: 28, faults: 70, ping: { intervalMs: 200, timeoutMs: 800 } },
}
