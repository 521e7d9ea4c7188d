/** Sizes at which the code changes its ways. The simulation lowers them, so that a few objects reach both sides. */
export const thresholds = {
  /** Ledger entries that stay on the heap. */
  maxOnHeap: 8192,
  /** How far a page is read ahead of a prompt consumer. Bytes that wait outlive a collection, and are freed late. */
  leadBytes: 128 * 1024,
  /** Inferred deletes that are posted before the consumer is waited for. */
  deletesPerBatch: 256,
}
