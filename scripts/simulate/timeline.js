/** The wall time at which every run starts. */
export const epochMs = Date.UTC(2030, 0, 1)

/** Virtual time. Timers fire one by one, and every promise settles between two of them. */
export class Timeline {
  now = 0
  /** Called at both ends of each stretch of time in which no timer fires. */
  onInstant = () => {}
  /** The next to fire is last. */
  #timers = []

  /** Returns a function that cancels. */
  at(time, callback) {
    const timer = { time: Math.max(time, this.now), callback }
    let index = this.#timers.length
    while (index > 0 && this.#timers[index - 1].time <= timer.time) index--
    this.#timers.splice(index, 0, timer)
    return () => void (timer.callback = undefined)
  }

  after(delayMs, callback) {
    return this.at(this.now + delayMs, callback)
  }

  sleep(delayMs) {
    return new Promise(resolve => this.after(delayMs, resolve))
  }

  run(isOver) {
    return new Promise(resolve => {
      // Node drains promises and reports unhandled rejections between immediates, so one turn of its loop serves many.
      let queued = 0
      const refill = () => {
        for (; queued < 32; queued++) setImmediate(step)
      }
      const step = () => {
        queued--
        if (isOver() || this.#timers.length === 0) return queued === 0 && resolve()
        if (queued === 0) refill()
        this.#fireNext()
      }
      refill()
    })
  }

  #fireNext() {
    for (let timer; (timer = this.#timers.pop());) {
      if (!timer.callback) continue
      if (timer.time > this.now) {
        this.onInstant()
        this.now = timer.time
        this.onInstant()
      }
      return timer.callback()
    }
  }
}

/** The `clock` option of one client. It counts the timers that the client has left running. */
export class ClientClock {
  pendingTimers = 0
  #timeline
  #random

  constructor(timeline, random) {
    this.#timeline = timeline
    this.#random = random
  }

  now() {
    return this.#timeline.now
  }

  wallTime() {
    return epochMs + this.#timeline.now
  }

  random() {
    return this.#random.next()
  }

  setTimer(callback, delayMs) {
    let pending = 1
    const settle = () => {
      this.pendingTimers -= pending
      pending = 0
    }
    this.pendingTimers++
    const cancel = this.#timeline.after(delayMs, () => {
      settle()
      callback()
    })
    return () => {
      settle()
      cancel()
    }
  }
}
