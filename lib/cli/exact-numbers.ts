// JSON.parse rounds 9007199254740993. So a number that would not be written back as it came is held as a marked string,
// and turned back into digits for printing.

// Half a surrogate pair, which no string from an API server can hold.
const mark = '\udfffnumber:'
const markedInJson = /"\\udfffnumber:([-+.\deE]+)"/g

export function survivesParsing(digits: string): boolean {
  return String(Number(digits)) === digits
}

export function exactNumber(digits: string): number | string {
  return survivesParsing(digits) ? Number(digits) : mark + digits
}

/** A number's text as the server wrote it; undefined for any other value. */
export function numberText(value: unknown): string | undefined {
  if (typeof value === 'number') return String(value)
  return typeof value === 'string' && value.startsWith(mark) ? value.slice(mark.length) : undefined
}

export function unmarkNumbers(json: string): string {
  return json.replace(markedInJson, '$1')
}
