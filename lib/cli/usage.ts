export const usage = `Follow Kubernetes objects, and never go quietly stale.

Usage:
  kubevigil TYPE[,TYPE...] [NAME...] [flags]
  kubevigil TYPE/NAME... [flags]

Examples:
  kubevigil pods -n web -l app=api
  kubevigil pods,deploy -A --watch-only
  kubevigil configmaps --checkpoint place.json >> events.ndjson

Flags:
  -n, --namespace NAME[,NAME...]  where to look (default: the context's namespace)
  -A, --all-namespaces            look in all namespaces
  -l, --selector LABELS           a label selector, such as app=api,tier!=db
      --field-selector FIELDS     a field selector, such as status.phase=Running
  -o, --output table|json|name    default: table on a terminal, otherwise json, one event a line
      --watch-only                leave out the objects that exist at the start
      --show-managed-fields       keep metadata.managedFields in json
      --checkpoint FILE           save the place to FILE, and resume from it
      --cluster-id ID             name the cluster for checkpoints, if its address changes
      --kubeconfig FILE           default: $KUBECONFIG, ~/.kube/config, then the pod's account
      --context NAME              the kubeconfig context to use
  -v, --verbose                   report every change of state on stderr
  -h, --help                      show this text
      --version                   show the version
`
