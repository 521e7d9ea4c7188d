// Counts what this process holds. Node lists only the handles that keep it alive, so a leak of others would hide.
import { EventEmitter } from 'node:events'
import { Socket } from 'node:net'
import { setTimeout as delay } from 'node:timers/promises'

class WeakList {
  #members = new WeakSet()
  #references = new Set()
  #registry = new FinalizationRegistry(reference => this.#references.delete(reference))

  add(member) {
    if (this.#members.has(member)) return member
    const reference = new WeakRef(member)
    this.#members.add(member)
    this.#references.add(reference)
    this.#registry.register(member, reference)
    return member
  }

  alive() {
    return [...this.#references].map(reference => reference.deref()).filter(Boolean)
  }
}

/** Watches every emitter and timer made from now on. Returns a function that collects garbage and counts. */
export function startCensus() {
  const emitters = new WeakList()
  const timers = new WeakList()
  const { on } = EventEmitter.prototype
  EventEmitter.prototype.on = EventEmitter.prototype.addListener = function (...args) {
    return on.apply(emitters.add(this), args)
  }
  for (const name of ['setTimeout', 'setInterval']) {
    const start = globalThis[name]
    globalThis[name] = (...args) => timers.add(start(...args))
  }

  return async () => {
    // Native objects let go of their wrappers one collection later.
    for (let pass = 0; pass < 3; pass++) {
      await delay(100)
      globalThis.gc()
    }
    const { heapUsed, rss } = process.memoryUsage()
    const alive = emitters.alive()
    const listeners = alive.flatMap(emitter => emitter.eventNames().flatMap(name => emitter.listeners(name)))
    return {
      heap: heapUsed,
      resident: rss,
      sockets: alive.filter(emitter => emitter instanceof Socket && !emitter.destroyed).length,
      timers: timers.alive().filter(timer => !timer._destroyed).length,
      listeners: listeners.length,
    }
  }
}
