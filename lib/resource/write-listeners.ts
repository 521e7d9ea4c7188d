// Lets a controller know the writes that a reconcile makes through its client, and not through its context.
import type { AnyObject } from '../api/objects.js'
import { sharedBy } from '../api/shared-work.js'
import type { Transport } from '../api/transport.js'
import type { Entry } from './catalogue.js'

export interface DoneWrite {
  readonly entry: Entry
  readonly result: AnyObject
  /** Of a patch or an apply. */
  readonly body: object | undefined
}

type Listener = (write: DoneWrite) => void

const listenersByTransport = new WeakMap<Transport, Set<Listener>>()

/** Returns a function that unsubscribes. */
export function onWrite(transport: Transport, listener: Listener): () => void {
  const listeners = sharedBy(listenersByTransport, transport, () => new Set<Listener>()).add(listener)
  return () => void listeners.delete(listener)
}

export function announceWrite(transport: Transport, write: DoneWrite): void {
  for (const listener of listenersByTransport.get(transport) ?? []) listener(write)
}
