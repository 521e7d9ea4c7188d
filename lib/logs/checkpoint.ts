// Format 1 of a log checkpoint, which docs/checkpoints.md describes and every later release must read.
import { VigilError } from '../api/errors.js'
import { isRecord } from '../api/objects.js'
import { Fnv1a, hex64 } from '../source/shard.js'
import type { Place } from './state.js'
import type { LogCheckpoint, LogSource } from './types.js'

export interface Saved extends LogSource {
  readonly uid: string
  readonly place: Place
}

type Row = [
  ...source: [namespace: string, pod: string, uid: string, container: string],
  ...life: [id: string, restartCount: number, startedAt: string],
  ...progress: [stage: Place['stage'], head: string | null, checkedTo: string],
  ...position: [] | [time: string, fingerprint: number, count: number, earliest: string],
]

const selectionFields = ['namespace', 'name', 'labelSelector', 'container'] as const

export const keyOfSaved = ({ uid, container }: Pick<Saved, 'uid' | 'container'>): string => `${uid}/${container}`

export function sealLogCheckpoint(
  cluster: LogCheckpoint['cluster'],
  selection: LogCheckpoint['selection'],
  saved: readonly Saved[],
): LogCheckpoint {
  const content = structuredClone({ cluster, selection, containers: saved.map(rowOf) })
  return { kind: 'logs', format: 1, ...content, checksum: checksumOf(content) }
}

/** Checks all that can be checked without the server. */
export function openLogCheckpoint(value: LogCheckpoint, selection: LogCheckpoint['selection']): Saved[] {
  const format: unknown = isRecord(value) && value.kind === 'logs' ? value.format : undefined
  if (typeof format === 'number' && format > 1) throw refusal(`has format ${format}. Upgrade kubevigil to read it`)
  if (format !== 1 || !isIntact(value)) throw refusal('is damaged, or is no checkpoint of logs. Start without it')
  for (const field of selectionFields) {
    const [was, is] = [value.selection[field], selection[field]].map(each => JSON.stringify(each))
    if (was !== is)
      throw refusal(`is for ${field} ${was}, not ${is}. Start without it, or use the settings that made it`)
  }
  return (value.containers as Row[]).map(savedOf)
}

function rowOf({ namespace, pod, uid, container, place }: Saved): Row {
  const { life, stage, head = '', checkedTo, position: at } = place
  const row = [
    namespace,
    pod,
    uid,
    container,
    life.id,
    life.restartCount,
    life.startedAt,
    stage,
    head,
    checkedTo,
  ] as const
  return at ? [...row, at.time, at.fingerprint, at.count, at.earliest] : [...row]
}

function savedOf([
  namespace,
  pod,
  uid,
  container,
  id,
  restartCount,
  startedAt,
  stage,
  head,
  checkedTo,
  ...at
]: Row): Saved {
  const position = at.length === 4 ? { time: at[0], fingerprint: at[1], count: at[2], earliest: at[3] } : undefined
  const place = {
    life: { id, restartCount, startedAt },
    stage,
    head: head === '' ? undefined : head,
    checkedTo,
    position,
  }
  return { namespace, pod, uid, container, place }
}

/** It takes fields by position, since stores reorder keys. */
function checksumOf({
  cluster,
  selection,
  containers,
}: Pick<LogCheckpoint, 'cluster' | 'selection' | 'containers'>): string {
  const values = [
    cluster && [cluster.servers, cluster.authorities],
    selectionFields.map(field => selection[field]),
    containers,
  ]
  return hex64(new Fnv1a().add(JSON.stringify(values)).value)
}

function isIntact(value: LogCheckpoint): boolean {
  try {
    return value.checksum === checksumOf(value)
  } catch {
    return false
  }
}

function refusal(why: string): VigilError {
  return new VigilError('VIGIL_CHECKPOINT', `The checkpoint ${why}.`, { phase: 'setup' })
}
