// Runs `logs()` against the model, and holds what it delivered against what was written.
import { createClient } from '../../lib/core.js'
import { type LogCheckpoint, type LogEvent, logs } from '../../lib/logs/index.js'
import { Random } from '../simulate/random.js'
import { ClientClock, Timeline } from '../simulate/timeline.js'
import type { Node } from './node.js'
import { makePlan, type Plan } from './plan.js'
import { Server } from './server.js'

export interface Result {
  readonly failure?: string
  readonly events: LogEvent[]
  readonly server: Server
}

const giveUpAtMs = 3_600_000

export async function simulate(seed: number, plan: Plan = makePlan(seed, 'any')): Promise<Result> {
  const timeline = new Timeline()
  const server = new Server(plan, timeline, new Random(seed, 1))
  const clock = new ClientClock(timeline, new Random(seed, 2))
  const random = new Random(seed, 3)
  const client = await createClient({ transport: server })
  const events: LogEvent[] = []

  /** Gives a checkpoint if it stops before the end. */
  async function consume(resumeFrom?: LogCheckpoint): Promise<LogCheckpoint | undefined> {
    const reading = logs(client, { name: 'pod', clock, resumeFrom, onError() {} })
    for await (const event of reading) {
      events.push(event)
      if (random.chance(plan.pauseChance)) await timeline.sleep(random.spread(100, 40_000))
      // A last line with no newline comes again after a checkpoint, as it may.
      const mayRepeat = event.type === 'LINE' && event.text.endsWith('unfinished')
      if (random.chance(plan.resumeChance) && !mayRepeat) return JSON.parse(JSON.stringify(reading.checkpoint(event)))
    }
    return undefined
  }

  let failure: string | undefined = 'It never ended.'
  let isOver = false
  const run = async (): Promise<void> => {
    for (let saved = await consume(); saved; saved = await consume(saved)) {
      if (!plan.isLossless) await timeline.sleep(random.spread(1, 20_000))
    }
  }
  void run()
    .then(
      () => (failure = judge(plan, server.node, events)),
      (error: Error) => (failure = `It threw: ${error.message}`),
    )
    .then(() => (isOver = true))
  await timeline.run(() => isOver || timeline.now > giveUpAtMs)
  await client.close()
  return { failure: failure ?? (clock.pendingTimers > 0 ? 'It left a timer.' : undefined), events, server }
}

/** Runs a small plan once for each byte of each of its responses, with a clean cut there. */
export async function* cutAtEveryByte(seed: number): AsyncGenerator<Result & { cut: Plan['cut'] }> {
  const plan = makePlan(seed, 'small')
  const { sent } = (await simulate(seed, plan)).server
  for (const [request, size] of sent.entries()) {
    for (let bytes = 0; bytes < size; bytes++) {
      const cut = { request, bytes }
      yield { ...(await simulate(seed, { ...plan, cut })), cut }
    }
  }
}

function judge(plan: Plan, { truth, lives }: Node, events: LogEvent[]): string | undefined {
  const shape = events.map(({ type }) => type[0]).join('')
  if (!/^(G?S[LG]*E)*G?$/.test(shape)) return `The lives are not framed: ${shape}`
  const gaps = events.filter(event => event.type === 'GAP')
  if (plan.isLossless && gaps.length > 0) return `A gap with no cause: ${JSON.stringify(gaps[0])}`

  const missing: Node['truth'] = []
  let at = 0
  let life = -1
  for (const event of events) {
    if (event.type === 'STARTED' && event.restartCount <= life) return `Life ${life} started twice.`
    if (event.type === 'STARTED') life = event.restartCount
    if (
      event.type === 'ENDED' &&
      event.exitCode !== lives[life]!.exit?.exitCode &&
      (plan.isLossless || event.exitCode !== null)
    ) {
      return `Life ${life} has the wrong exit code.`
    }
    if (event.type !== 'LINE') continue
    const found = truth.findIndex((line, index) => index >= at && line.time === event.time && line.text === event.text)
    if (found < 0) return `A line is doubled, out of order or made up: ${JSON.stringify(event)}`
    if (truth[found]!.life !== life) return `A line is given to life ${life}: ${JSON.stringify(event)}`
    missing.push(...truth.slice(at, found))
    at = found + 1
  }
  // A gap's ends are the times of lines, so they are as uncertain as those.
  const slackMs = plan.maxBackMs + plan.grainMs - 1
  const covers = (time: number) => (gap: (typeof gaps)[0]) =>
    (!gap.from || Date.parse(gap.from) - slackMs <= time) && (!gap.to || time <= Date.parse(gap.to) + slackMs)
  const lost = [...missing, ...truth.slice(at)].find(({ time }) => !gaps.some(covers(Date.parse(time))))
  return lost && `A line is lost, in no gap: ${JSON.stringify(lost)}`
}
