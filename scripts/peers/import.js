/** Imports a package from this folder's node_modules, which `installPeers()` fills. */
export const importPeer = name => import(name)
