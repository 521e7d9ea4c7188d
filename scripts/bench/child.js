// One measurement in a process of its own: node child.js '<job as JSON>'
process.once('disconnect', () => process.exit(1))
const job = JSON.parse(process.argv[2])
const { default: work } = await import(`./work/${job.work}.js`)
process.send(await work(job), () => process.exit())
