import { type Exchange, isTrue } from '../exchange.js'
import { Refusal } from '../refusal.js'
import type { Container, LogRecord, Reader } from './container.js'

// The reader of a log that is this far behind is dropped, and can resume.
const maxUnsentBytes = 64 * 1024 * 1024

/** Answers as the kubelet does, and gives the reader if it goes on following. */
export function serveLog(exchange: Exchange, container: Container, what: string): Reader | undefined {
  const { response, request } = exchange
  const { previous, follow, timestamps, sinceTime, sinceSeconds, tailLines, limitBytes } = request.query
  const life = isTrue(previous) ? container.previous : container.current
  if (!life)
    throw new Refusal(
      400,
      isTrue(previous) ? `previous terminated ${what} not found` : `${what} is waiting to start: ContainerCreating`,
    )
  const sinceMs = sinceTime ? Date.parse(sinceTime) : sinceSeconds ? Date.now() - Number(sinceSeconds) * 1000 : 0
  if (Number.isNaN(sinceMs)) throw new Refusal(400, 'sinceTime or sinceSeconds is not valid')
  const since = new Date(sinceMs).toISOString().slice(0, 19)
  let room = limitBytes ? Number(limitBytes) : Infinity
  let isNewLine = true

  const format = ({ time, text }: LogRecord): string => {
    const prefix = isNewLine && isTrue(timestamps) ? `${time} ` : ''
    isNewLine = text.endsWith('\n')
    return time < since ? '' : prefix + text
  }
  const write = (text: string): void => {
    const bytes = Buffer.from(text).subarray(0, room)
    if (bytes.length > 0) response.write(bytes)
    if ((room -= bytes.length) <= 0 || response.writableLength > maxUnsentBytes) reader.end()
  }
  const reader: Reader = {
    send: record => write(format(record)),
    end() {
      life.readers.delete(reader)
      response.end()
    },
  }

  response.setHeader('content-type', 'text/plain')
  response.flushHeaders()
  const first = tailLines ? Math.max(0, life.records.length - Number(tailLines)) : 0
  const backlog = life.records
    .slice(first, room < Infinity && !sinceMs ? first + room : undefined)
    .map(format)
    .join('')
  write(exchange.cutsBody ? backlog.slice(0, backlog.length >>> 1) : backlog)
  if (!isTrue(follow) || life.exit || exchange.cutsBody || response.writableEnded) return void reader.end()
  life.readers.add(reader)
  response.once('close', () => life.readers.delete(reader))
  return reader
}
