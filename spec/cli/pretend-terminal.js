// Loaded before the command, since Node cannot open a pseudo-terminal.
for (const stream of [process.stdout, process.stderr]) Object.assign(stream, { isTTY: true, columns: 120 })
