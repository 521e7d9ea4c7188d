export { portForward } from './forward.js'
export type { PortForward, PortForwardOptions } from './types.js'
