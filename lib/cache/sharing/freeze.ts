type Branch = Record<string, unknown>

/** Deeper branches wait in a list, since the data decides how deep they go. */
const maxRecursion = 64

/** Freezes a tree of JSON values. Members of the root that are frozen come from the decoder, and are so all through. */
export function deepFreeze<T extends object>(root: T): T {
  const waiting: Branch[] = []
  for (const member of Object.values(root)) {
    if (isBranch(member) && Object.isExtensible(member)) freeze(member, maxRecursion, waiting)
  }
  while (waiting.length > 0) freeze(waiting.pop()!, maxRecursion, waiting)
  return Object.freeze(root)
}

function freeze(branch: Branch, levels: number, waiting: Branch[]): void {
  if (levels === 0) return void waiting.push(branch)
  if (Array.isArray(branch)) {
    for (let index = 0; index < branch.length; index++) {
      const element: unknown = branch[index]
      if (isBranch(element)) freeze(element, levels - 1, waiting)
    }
  } else {
    for (const key in branch) {
      const member = branch[key]
      if (isBranch(member) && Object.prototype.hasOwnProperty.call(branch, key)) freeze(member, levels - 1, waiting)
    }
  }
  Object.freeze(branch)
}

const isBranch = (value: unknown): value is Branch => typeof value === 'object' && value !== null
