import { Life } from './life.js'

/** The user's program: it is stopped as the plan says, and starts again from a checkpoint that it stored. */
export class Program {
  life
  checkpoints = []

  #world
  /** Actions that wait for a call of one kind of callback. */
  #due = new Map()

  constructor(world) {
    this.#world = world
  }

  startAfter(delayMs) {
    const world = this.#world
    world.timeline.after(delayMs, () => {
      // An older checkpoint is as valid as the last, and those from the middle of a relist are the likeliest to be wrong.
      const { checkpoints } = this
      const midRelist = checkpoints.filter(each => each.phase === 'relisting')
      const saved = world.random.pick(
        midRelist.length > 0 && world.random.chance(0.6) ? midRelist : checkpoints.slice(-3),
      )
      world.note?.(saved ? `START from checkpoint ${checkpoints.indexOf(saved)}` : 'START')
      this.life = new Life(world, this, saved)
      this.life.run().catch(error => world.fail('crash', error.stack))
    })
  }

  onCue({ atMs, from }, action) {
    this.#world.timeline.at(atMs, () => {
      this.#due.set(from, action)
      this.life?.reached('outside')
    })
  }

  reached(place) {
    const { plan, timeline } = this.#world
    const action = this.#due.get(place)
    if (this.#due.delete(place) && timeline.now <= plan.troubleMs) action()
  }

  restart({ how, from, downMs }) {
    this.life.stop(how, from !== 'outside')
    this.startAfter(downMs)
  }
}
