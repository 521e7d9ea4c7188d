// A large custom resource, shaped as an image scanner's reports are: a short summary and a long list of findings.
import { Dice, words } from './dice.js'

export const reportType = { group: 'bench.example.com', version: 'v1', kind: 'Report', plural: 'reports' }
export const reportCount = 200

export function reportOf(index: number): object {
  const dice = new Dice(`report ${index}`)
  const findings = dice.several(200, 1200, () => ({
    id: `FINDING-${dice.below(100_000)}`,
    package: `lib${dice.pick(words)}`,
    installed: `${dice.below(9)}.${dice.below(40)}.${dice.below(20)}`,
    severity: dice.pick(['Low', 'Medium', 'High', 'Critical']),
    score: dice.below(100) / 10,
    title: dice.several(4, 12, () => dice.pick(words)).join(' '),
    links: dice.several(1, 2, () => `https://advisories.example/${dice.hex(24)}`),
  }))
  return {
    apiVersion: `${reportType.group}/${reportType.version}`,
    kind: reportType.kind,
    metadata: { name: `report-${index}`, labels: { scanned: dice.pick(words) } },
    summary: { image: `images.example/${dice.pick(words)}@sha256:${dice.hex(64)}`, findings: findings.length },
    findings,
  }
}
