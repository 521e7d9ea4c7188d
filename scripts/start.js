// `npm start` runs the demo; with arguments it runs the command.
await import(process.argv.length > 2 ? '../dist/esm/cli.js' : './demo.js')
