import { closeSync, openSync } from 'node:fs'

// A lazy part is a file or two, and other code may take descriptors while they are read.
const spareDescriptors = 8

/**
 * Gives a function that loads a module on first use. Node 20 remembers an `import()` that failed for want of a file
 * descriptor, so none is begun until some are free: the call fails with that error instead, and a later one succeeds.
 */
export function lazyModule<T>(load: () => Promise<T>): () => Promise<T> {
  let loaded: T | undefined
  return async () => {
    if (!loaded) checkDescriptors()
    return (loaded ??= await load())
  }
}

function checkDescriptors(): void {
  // Deno would ask for permission, and only Node has the fault.
  if (process.versions.deno || process.platform === 'win32') return
  const opened: number[] = []
  try {
    while (opened.length < spareDescriptors) opened.push(openSync('/dev/null', 'r'))
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'EMFILE' || code === 'ENFILE') throw new Error(`too many files are open (${code})`, { cause: error })
  } finally {
    for (const descriptor of opened) closeSync(descriptor)
  }
}
