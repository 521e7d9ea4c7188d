export { logs } from './logs.js'
export type { GapReason, LogCheckpoint, LogEvent, LogOptions, Logs, LogSource, LogStatus } from './types.js'
