export { weakAssertions } from './assertions.js'
export { layout, portableFiles } from './layout.js'
export { noCircles } from './no-circles.js'
