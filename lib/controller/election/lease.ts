import type { KubeObject } from '../../api/objects.js'

export interface LeaseSpec {
  holderIdentity?: string
  leaseDurationSeconds?: number
  acquireTime?: string
  renewTime?: string
  leaseTransitions?: number
}

export interface Lease extends KubeObject {
  spec?: LeaseSpec
}

/** The server refuses any other number of fractional digits than six. */
const microTime = (wallMs: number): string => new Date(wallMs).toISOString().replace('Z', '000Z')

/** The record that takes the lease for `identity`, or renews it. */
export function claimed(
  before: LeaseSpec | undefined,
  identity: string,
  durationMs: number,
  wallMs: number,
): LeaseSpec {
  const held = { ...before, holderIdentity: identity, leaseDurationSeconds: Math.ceil(durationMs / 1000) }
  if (before?.holderIdentity !== identity) {
    const now = microTime(wallMs)
    return {
      ...held,
      acquireTime: now,
      renewTime: now,
      leaseTransitions: before ? (before.leaseTransitions ?? 0) + 1 : 0,
    }
  }
  // client-go compares whole seconds, and would not notice a renewal within the same one.
  const nextSecond = (Math.floor(Date.parse(before.renewTime ?? '') / 1000) + 1) * 1000
  return { ...held, renewTime: microTime(Math.max(wallMs, nextSecond || 0)) }
}

export function released(before: LeaseSpec, wallMs: number): LeaseSpec {
  const now = microTime(wallMs)
  return { ...before, holderIdentity: '', leaseDurationSeconds: 1, acquireTime: now, renewTime: now }
}
