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
  { leaseDurationMs, retryPeriodMs }: { leaseDurationMs: number; retryPeriodMs: number },
  wallMs: number,
): LeaseSpec {
  // client-go compares whole seconds, and so misses a renewal within the same one. Where that is usual, it is told to
  // wait a second longer. Otherwise such a renewal is dated in the next second.
  const isFrequent = retryPeriodMs < 1000
  const leaseDurationSeconds = Math.ceil(leaseDurationMs / 1000) + Number(isFrequent)
  const held = { ...before, holderIdentity: identity, leaseDurationSeconds }
  if (before?.holderIdentity !== identity) {
    const now = microTime(wallMs)
    return {
      ...held,
      acquireTime: now,
      renewTime: now,
      leaseTransitions: before ? (before.leaseTransitions ?? 0) + 1 : 0,
    }
  }
  const lastMs = Date.parse(before.renewTime ?? '')
  const leastMs = isFrequent ? lastMs + 1 : (Math.floor(lastMs / 1000) + 1) * 1000
  // After the clock was set back, any other time will do.
  return { ...held, renewTime: microTime(leastMs > wallMs && leastMs < wallMs + 2000 ? leastMs : wallMs) }
}

export function released(before: LeaseSpec, wallMs: number): LeaseSpec {
  const now = microTime(wallMs)
  return { ...before, holderIdentity: '', leaseDurationSeconds: 1, acquireTime: now, renewTime: now }
}
