// Loaded before the command, since Node cannot open a pseudo-terminal.
const terminal = { isTTY: true, columns: 120, hasColors: () => true }
for (const stream of [process.stdout, process.stderr]) Object.assign(stream, terminal)
