/* eslint-disable @typescript-eslint/no-explicit-any -- programs written for client-node rely on its `any`. */
import type { Clock } from '../api/clock.js'
import type { KubeObject, ObjectMeta, OwnerReference } from '../api/objects.js'

export const ADD = 'add'
export type ADD = typeof ADD
export const UPDATE = 'update'
export type UPDATE = typeof UPDATE
export const DELETE = 'delete'
export type DELETE = typeof DELETE
/** Stands for `add`, `update` and `delete` together. */
export const CHANGE = 'change'
export type CHANGE = typeof CHANGE
/** Comes before every attempt to list or watch. */
export const CONNECT = 'connect'
export type CONNECT = typeof CONNECT
export const ERROR = 'error'
export type ERROR = typeof ERROR

export interface KubernetesObject extends KubeObject {
  metadata?: ObjectMeta & {
    creationTimestamp?: Date
    deletionGracePeriodSeconds?: number
    deletionTimestamp?: Date
    finalizers?: string[]
    generateName?: string
    generation?: number
    managedFields?: any[]
    ownerReferences?: OwnerReference[]
    selfLink?: string
  }
}

export interface KubernetesListObject<T extends KubeObject> {
  apiVersion?: string
  kind?: string
  metadata?: { resourceVersion?: string; _continue?: string; remainingItemCount?: number; selfLink?: string }
  items: T[]
}

export type ObjectCallback<T extends KubeObject> = (object: T) => void
export type ErrorCallback = (error?: any) => void
export type ListCallback<T extends KubeObject> = (list: T[], resourceVersion: string) => void
export type ListPromise<T extends KubeObject> = () => Promise<KubernetesListObject<T>>

export interface Informer<T extends KubeObject> {
  on(verb: ADD | UPDATE | DELETE | CHANGE, callback: ObjectCallback<T>): void
  on(verb: ERROR | CONNECT, callback: ErrorCallback): void
  off(verb: ADD | UPDATE | DELETE | CHANGE, callback: ObjectCallback<T>): void
  off(verb: ERROR | CONNECT, callback: ErrorCallback): void
  start(): Promise<void>
  stop(): Promise<void>
}

export interface ObjectCache<T> {
  get(name: string, namespace?: string): T | undefined
  list(namespace?: string): ReadonlyArray<T>
}

export interface ListWatchOptions {
  /** Does the waiting before a retry. */
  delayFn?: (ms: number) => Promise<void>
  /** @internal */
  clock?: Clock
}

/** What is used of client-node's `KubeConfig`. */
export interface KubeConfigLike {
  getCurrentCluster(): {
    readonly server: string
    readonly caFile?: string
    readonly caData?: string
    readonly proxyUrl?: string
    readonly skipTLSVerify?: boolean
    readonly tlsServerName?: string
  } | null
  getCurrentUser?(): unknown
  applyToHTTPSOptions(options: any): Promise<void> | void
}

export type WatchQuery = Record<string, string | number | boolean | undefined>
export type WatchCallback = (phase: string, object: any, frame?: any) => void
export type DoneCallback = (error: any) => void

/** Our `Watch`, client-node's, or a test's stand-in for either. */
export interface WatchLike {
  watch(path: string, query: WatchQuery, callback: WatchCallback, done: DoneCallback): Promise<{ abort(): void }>
}
