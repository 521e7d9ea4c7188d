import { Dice, digest } from './dice.js'

/** Objects of about 4 KB, of one shape, in which no string, array or object comes twice. */
export function unlikeObjects(count: number): object[] {
  return Array.from({ length: count }, (_, index) => {
    const dice = new Dice(`unlike ${index}`)
    const entries = Array.from({ length: 24 }, (_, entry) => {
      const hex = digest(`${index} ${entry}`)
      const number = parseInt(hex.slice(0, 6), 16)
      return {
        id: hex.slice(0, 32),
        source: { host: hex.slice(32, 52), port: number },
        tags: [hex.slice(44), hex.slice(8, 24)],
      }
    })
    return { metadata: { name: 'widget', namespace: 'default', uid: dice.uid() }, spec: { entries } }
  })
}
