apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: streams
rules:
  # logs and port-forward. Only a forward to a Service needs services.
  - apiGroups: ['']
    resources: [pods, services]
    verbs: [list, watch]
  # logs
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  # One for each of exec, attach and port-forward. Kubernetes 1.35 and later ask for create too.
  - apiGroups: ['']
    resources: [pods/exec, pods/attach, pods/portforward]
    verbs: [get, create]
  # The CI runner creates and deletes a Job. `kubevigil logs job/NAME` needs the rest.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, get, list, watch]
