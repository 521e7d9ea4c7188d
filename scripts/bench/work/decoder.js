import { readFileSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import { startMeter } from '../meter.js'

const chunkBytes = 16 * 1024
const passes = 10

/** Frames a second with no network: our decoder on HTTP/2-sized chunks, or `JSON.parse` on lines already cut. */
export default async function decoder({ framesFile, decoderFile, options }) {
  const bytes = readFileSync(framesFile)
  const lines = []
  for (let at = 0, end; (end = bytes.indexOf('\n', at)) >= 0; at = end + 1) lines.push(bytes.toString('utf8', at, end))
  const pass = decoderFile ? await decodingPass(bytes, decoderFile, options) : () => parsingPass(lines)
  pass()
  const read = startMeter()
  for (let i = 0; i < passes; i++) if (pass() !== lines.length) throw new Error('It did not see every frame.')
  return { megabytesPerSecond: (passes * bytes.length) / read().cpuMs / 1000 }
}

function parsingPass(lines) {
  let seen = 0
  for (const line of lines) if (JSON.parse(line).object) seen++
  return seen
}

async function decodingPass(bytes, decoderFile, options) {
  const { FrameDecoder, defaultLimits } = await import(pathToFileURL(decoderFile))
  const chunks = []
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes))
  return () => {
    const decoder = new FrameDecoder(defaultLimits, options)
    let seen = 0
    for (const chunk of chunks) {
      const frames = []
      decoder.push(chunk, frames)
      seen += frames.length
    }
    return seen
  }
}
