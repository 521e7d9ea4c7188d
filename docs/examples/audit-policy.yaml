apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: None
    nonResourceURLs: [/readyz]
  # One entry for each API group that is watched.
  - level: None
    verbs: [list]
    resources:
      - { group: '', resources: [configmaps, pods], resourceNames: [kubevigil-check] }
  - level: Metadata
