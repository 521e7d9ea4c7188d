// The package's entry points have the same exports, but only its name leads to their types.
declare module '*/yaml/browser/index.js' {
  export * from 'yaml'
}
