apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: watch-pods
  namespace: default
rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch]
