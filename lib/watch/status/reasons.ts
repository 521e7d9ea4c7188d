import type { StaleReason } from '../types.js'

const inOrder: readonly StaleReason[] = ['syncing', 'disconnected', 'server', 'link', 'consumer', 'unproven']

/** The one to show, where several reasons apply. */
export function firstReason(reasons: readonly (StaleReason | null)[]): StaleReason | null {
  return inOrder.find(reason => reasons.includes(reason)) ?? null
}
