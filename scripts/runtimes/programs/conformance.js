// The one program that every runtime runs. It reports what it sees as lines of JSON, and ../scenario.js judges them.
const say = message => console.log(JSON.stringify(message))

export async function conform(client, options) {
  const watch = client.watch('configmaps', {
    ...options,
    namespace: 'conformance',
    onError: error => say({ error: error.code, message: error.message }),
  })
  for await (const { type, object, cause, inferred } of watch) {
    if (type === 'SYNCED') say({ event: `SYNCED ${cause}`, sessions: client.transport.status.sessions })
    else if (object.metadata.name === 'last') break
    else
      say({ event: `${type} ${object.metadata.name}${inferred ? ' (inferred)' : ''}`, text: digest(object.data?.text) })
  }
  await client.close()
  say({ closed: true })
}

/** Short, yet changed by a lost byte or by a character that was split between chunks. */
export function digest(text) {
  return text && `${text.length} ${text.replaceAll('päd😀', '')}`
}
