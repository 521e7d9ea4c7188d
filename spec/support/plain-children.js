// tap puts its loaders into every child of a spec. Our children stand for users' programs, so they must start bare.
import processOnSpawn from 'process-on-spawn'

processOnSpawn.removeAllListeners()
delete process.env.NODE_OPTIONS
