import { Random } from '../simulate/random.js'
import { Timeline } from '../simulate/timeline.js'
import { Machine } from './machine.js'
import { Store } from './store.js'
import { type Library, settlingMs, troubleMs, type World } from './world.js'

export type Scene = (world: World) => Promise<void>

export interface Failure {
  seed: number
  check: string
  message: string
}

/** Runs one seed. `count` is told of what the run covers. */
export async function simulate(
  library: Library,
  play: Scene,
  seed: number,
  count: World['count'],
): Promise<Failure | undefined> {
  const [timeline, random] = [new Timeline(), new Random(seed, 1)]
  let failure: Failure | undefined
  let over = false
  const fail: World['fail'] = (check, message) => {
    failure ??= { seed, check, message: `${message}, at ${Math.round(timeline.now)} ms` }
  }
  const world: World = { library, timeline, random, store: new Store(random.chance(0.5)), lateWrites: 0, fail, count }
  const clock = new Machine(world)
  for (const method of ['now', 'wallTime', 'setTimer', 'random'] as const) {
    Object.assign(library.systemClock, { [method]: clock[method].bind(clock) })
  }

  const onCrash = (thrown: unknown): void => fail('crash', String((thrown as Error)?.stack ?? thrown))
  process.on('unhandledRejection', onCrash).on('uncaughtException', onCrash)
  timeline.after(0, () => void play(world).then(() => (over = true)))
  timeline.after(troubleMs + 2 * settlingMs, () => fail('clean stop', 'close() never ended'))
  await timeline.run(() => over || failure)
  process.off('unhandledRejection', onCrash).off('uncaughtException', onCrash)
  return failure
}
