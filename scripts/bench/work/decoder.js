import { readFileSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { startMeter } from '../meter.js'

const chunkBytes = 16 * 1024
const passes = 20

/** With no network: our decoder on chunks of HTTP/2's size, taking turns with `JSON.parse` on lines already cut. */
export default async function decoding({ framesFile, decoderFile }) {
  const { FrameDecoder, defaultLimits } = await import(pathToFileURL(decoderFile))
  const bytes = readFileSync(framesFile)
  const lines = []
  for (let at = 0, end; (end = bytes.indexOf('\n', at)) >= 0; at = end + 1) lines.push(bytes.toString('utf8', at, end))
  const chunks = []
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes))

  function parse() {
    let seen = 0
    for (const line of lines) if (JSON.parse(line).object) seen++
    return seen
  }
  function decode(options) {
    const decoder = new FrameDecoder(defaultLimits, options)
    let seen = 0
    for (const chunk of chunks) {
      const frames = []
      decoder.push(chunk, frames)
      seen += frames.length
    }
    return seen
  }

  const ways = Object.entries({
    parseMBps: parse,
    decodeMBps: () => decode({}),
    omittingMBps: () => decode({ omitManagedFields: true }),
  })
  const cpuMs = Object.fromEntries(ways.map(([figure]) => [figure, 0]))
  for (let pass = 0; pass <= passes; pass++) {
    for (const [figure, run] of ways) {
      const read = startMeter()
      if (run() !== lines.length) throw new Error('It did not see every frame.')
      // The first pass warms the compiler.
      if (pass > 0) cpuMs[figure] += read().cpuMs
    }
  }
  return Object.fromEntries(ways.map(([figure]) => [figure, (passes * bytes.length) / cpuMs[figure] / 1000]))
}
