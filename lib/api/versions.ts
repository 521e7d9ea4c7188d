const decimal = /^[1-9]\d*$/

/**
 * The order of two versions of one resource, or undefined unless both are plain decimal integers.
 * Versions are compared only here, and only to answer sooner: every caller has a way that works without.
 */
export function compareVersions(a: string | null | undefined, b: string | null | undefined): number | undefined {
  if (!a || !b || !decimal.test(a) || !decimal.test(b)) return undefined
  return a.length - b.length || (a < b ? -1 : Number(a > b))
}
