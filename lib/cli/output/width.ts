// Measures and cuts text by the cells that it takes on a terminal.
import widthOf from 'string-width'

export { widthOf }

let segmenter: Intl.Segmenter | undefined

/** What a reader sees as one character, such as a letter with its accent, is never cut in two. */
function* charactersOf(text: string): Generator<string> {
  if (/^[ -~]*$/.test(text)) yield* text
  else for (const { segment } of (segmenter ??= new Intl.Segmenter()).segment(text)) yield segment
}

function take(characters: Iterable<string>, width: number): string[] {
  const taken = []
  for (const character of characters) {
    if ((width -= widthOf(character)) < 0) break
    taken.push(character)
  }
  return taken
}

function startOf(text: string, width: number): string {
  return take(charactersOf(text), width).join('')
}

function endOf(text: string, width: number): string {
  return take([...charactersOf(text)].reverse(), width)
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
