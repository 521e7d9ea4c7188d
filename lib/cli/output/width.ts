// Measures and cuts text by the cells that it takes on a terminal.

const ascii = /^[ -~]*$/
const wide =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{20000}-\u{3fffd}]/u
const invisible = /[\p{Mn}\p{Me}\p{Cf}]/u

function cellsFor(character: string): number {
  return invisible.test(character) ? 0 : wide.test(character) ? 2 : 1
}

export function widthOf(text: string): number {
  if (ascii.test(text)) return text.length
  let width = 0
  for (const character of text) width += cellsFor(character)
  return width
}

function take(characters: Iterable<string>, width: number): string[] {
  const taken = []
  for (const character of characters) {
    if ((width -= cellsFor(character)) < 0) break
    taken.push(character)
  }
  return taken
}

function startOf(text: string, width: number): string {
  return take(text, width).join('')
}

function endOf(text: string, width: number): string {
  return take([...text].reverse(), width)
    .reverse()
    .join('')
}

export function shorten(text: string, width: number): string {
  return widthOf(text) <= width ? text : `${startOf(text, width - 1)}…`
}

export function shortenStart(text: string, width: number): string {
  return widthOf(text) <= width ? text : `…${endOf(text, width - 1)}`
}

/** Generated names share their starts, and differ at their ends. */
export function shortenMiddle(text: string, width: number): string {
  const half = Math.floor(width / 2)
  return widthOf(text) <= width ? text : `${startOf(text, half)}…${endOf(text, width - half - 1)}`
}

/** Breaks at spaces, but for a word that no line could hold. */
export function wrap(text: string, width: number, maxLines: number): string[] {
  const lines = []
  while (lines.length < maxLines - 1 && widthOf(text) > width) {
    const most = startOf(text, width).length
    const space = text.lastIndexOf(' ', most)
    const [word] = text.slice(space + 1).split(' ', 1)
    const end = space > 0 && widthOf(word!) <= width ? space : most
    lines.push(text.slice(0, end))
    text = text.slice(end).trimStart()
  }
  return [...lines, shorten(text, width)]
}
