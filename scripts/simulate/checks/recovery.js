/** At the promised time after a fault, the view is current. */
export function checkRecovery({ timeline, truth, fail }, { view }, when) {
  const lag = truth.lag(view.records)
  // The latest writes may still be on their way.
  if (timeline.now - lag?.since > 500) fail('recovery time', `${lag.key} is out of date ${when}`)
}

/** While its replica is still unwell, a watch has left it. With nowhere to go, it has stayed, and says that it is stale. */
export function checkEscape(world, consumer, when) {
  const { network, server, fail } = world
  const [only, other] = server.replicas
  if (!other) {
    const { staleSince, reconnects } = consumer.subject.status
    if (!only.servesCurrentData && staleSince === null) fail('recovery time', `staleSince is null ${when}`)
    if (reconnects.dead + reconnects.goaway > 0) fail('needless move', `A stream has been given up ${when}`)
    return
  }
  for (const exchange of network.exchanges) {
    const { servesCurrentData, isShuttingDown, name } = exchange.replica
    const isStranded = exchange.purpose === 'watch' && (!servesCurrentData || isShuttingDown)
    if (isStranded) fail('recovery time', `${exchange} is still on ${name} ${when}`)
  }
  checkRecovery(world, consumer, when)
}
