/** A subclass that passes everything on, through its own source, its own `next()`, or both. */
export function machineOf({ library, plan }, passedOn) {
  let Machine = library.WatchMachine
  if (plan.wrapsSource) {
    Machine = class extends Machine {
      createSource(standard) {
        return {
          ...standard,
          async *list(request) {
            for await (const { items, resourceVersion } of standard.list(request)) {
              for (const item of items) yield { items: [item] }
              yield { items: [], resourceVersion }
            }
          },
          watch: async request => oneByOne(await standard.watch(request)),
        }
      }
    }
  }
  if (plan.overridesNext) {
    Machine = class extends Machine {
      async next() {
        const result = await super.next()
        if (result.value?.object) passedOn.add(result.value.object)
        return result
      }
    }
  }
  // Without the option, a packed informer never parses its objects whole.
  return Machine === library.WatchMachine ? undefined : Machine
}

async function* oneByOne(batches) {
  for await (const frames of batches) for (const frame of frames) yield [frame]
}
