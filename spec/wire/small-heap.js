// Run by limits.spec.js under a small heap. Prints what became of each oversized or awkward input.
import { defaultLimits } from '../../lib/api/limits.js'
import { FrameDecoder } from '../../lib/wire/frames.js'
import { ListDecoder } from '../../lib/wire/list.js'

const frame = '{"type":"ADDED","object":'
const endless = {
  'a string in a frame': [FrameDecoder, `${frame}{"a":"`, 'x'],
  'a frame in tiny chunks': [FrameDecoder, `${frame}{"a":"`, 'x', 16],
  'objects in a frame': [FrameDecoder, `${frame}{"a":[`, '{},'],
  'objects in a pretty frame': [FrameDecoder, `${frame}\n{"a":[`, '{},\n'],
  'escapes in a pretty frame': [FrameDecoder, `${frame}\n{"a":"`, '\\n'],
  'nesting in a frame': [FrameDecoder, frame, '['],
  'an item': [ListDecoder, '{"items":[{"a":[', '{},'],
  'nesting in an item': [ListDecoder, '{"items":[', '{"a":'],
  'a key of a list': [ListDecoder, '{"', 'x'],
  'a number in a list': [ListDecoder, '{"a":', '1'],
}

function outcomeOf(Decoder, start, unit, repeats = 16384) {
  const decoder = new Decoder(defaultLimits)
  const chunk = Buffer.from(unit.repeat(repeats))
  try {
    decoder.push(Buffer.from(start), [])
    for (let fed = 0; fed <= defaultLimits.maxFrameBytes; fed += chunk.length) decoder.push(chunk, [])
    return 'accepted'
  } catch (error) {
    return `${error.code} ${/limits\.(\w+)/.exec(error.message)?.[1]}`
  }
}

const outcomes = Object.fromEntries(Object.entries(endless).map(([name, input]) => [name, outcomeOf(...input)]))
const deep = `${frame}${'['.repeat(4e6)}${']'.repeat(4e6)}}\n`
outcomes['nesting in a whole line'] = outcomeOf(FrameDecoder, deep, ' ')
console.log(JSON.stringify(outcomes))
