// The formats that measure text. They load together, on first use, since string-width is slow to start.
export { customColumns } from './custom-columns.js'
export { ServerColumns } from './server-columns.js'
export { Table } from './table.js'
