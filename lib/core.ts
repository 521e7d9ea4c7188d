import { aCount, aText, checkOptions } from './api/options.js'
import type { Transport } from './api/transport.js'
import { type Client, clientOver, type CommonClientOptions } from './client/client.js'
import { checkClientOptions } from './client/options.js'
import { completeTransport } from './transport/portable/complete.js'
import { createFetchTransport, type FetchTransportOptions } from './transport/portable/fetch.js'

export * from './client/public.js'
export { createFetchTransport, type FetchTransportOptions }
export { type TransportWrapper, wrapTransport } from './transport/portable/wrap.js'
export type { ListHead } from './wire/list.js'
export { decodeFrames, decodeList, type DecodeOptions } from './client/decoders.js'

export type ClientOptions = (FetchTransportOptions | { transport: Transport }) & CommonClientOptions

/** A client over `fetch`, or over the transport given. */
export async function createClient(options: ClientOptions): Promise<Client> {
  if (typeof options === 'object' && options && 'transport' in options) {
    checkClientOptions(options, {})
    return clientOver(completeTransport(options.transport), options.namespace ?? 'default', options.maxConcurrentLists)
  }
  const { namespace = 'default', maxConcurrentLists, ...connection } = { ...options }
  checkOptions('createClient', { namespace, maxConcurrentLists }, { namespace: aText, maxConcurrentLists: aCount })
  return clientOver(createFetchTransport(connection), namespace, maxConcurrentLists)
}
