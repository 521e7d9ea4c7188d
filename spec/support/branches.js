/** Every array and object in a value, itself included. */
export function branchesOf(value) {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(branchesOf)] : []
}
