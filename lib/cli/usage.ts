export class UsageError extends Error {}

export const usage = `Follow Kubernetes objects, and never go quietly stale.

Usage:
  kubevigil [get] TYPE[,TYPE...] [NAME...] [flags]
  kubevigil [get] TYPE/NAME... [flags]
  kubevigil [wait] TYPE/NAME... --for=CONDITION [flags]
  kubevigil logs POD | TYPE/NAME | -l LABELS [flags]
  kubevigil port-forward POD | TYPE/NAME [LOCAL:]PORT... [flags]

Examples:
  kubevigil pods -n web -l app=api
  kubevigil pods,deploy -A --watch-only
  kubevigil configmaps --checkpoint place.json >> events.ndjson
  kubevigil wait deploy/api --for=condition=Available --timeout=5m
  kubevigil logs deploy/api --tail=10
  kubevigil port-forward svc/db 15432:5432

Flags:
  -n, --namespace NAME[,NAME...]  where to look (default: the context's)
  -A, --all-namespaces            look in all namespaces
  -l, --selector LABELS           a label selector, such as app=api,tier!=db
      --field-selector FIELDS     a field selector, such as status.phase=Running
  -o, --output FORMAT             columns (default on a terminal), wide, table
                                  (changed fields), json (default otherwise),
                                  yaml, name, jsonpath=TEMPLATE or
                                  custom-columns=TITLE:PATH[,TITLE:PATH...]
      --watch-only                leave out the objects that exist at the start
      --show-managed-fields       keep metadata.managedFields
      --for CONDITION             wait for condition=TYPE[=STATUS],
                                  jsonpath=PATH[=VALUE], create or delete
      --timeout DURATION          how long --for waits (default: 30s)
      --max-lag DURATION          say so if the view may be this far behind
      --checkpoint FILE           save the place to FILE, and resume from it
      --cluster-id ID             name the cluster in checkpoints
      --kubeconfig FILE           default: $KUBECONFIG, ~/.kube/config, then
                                  the pod's account
      --context NAME              the kubeconfig context to use
      --as USER                   act as this user
      --as-group GROUP            and as a member of this group; may be repeated
  -v, --verbose                   report every change of state on stderr
  -h, --help                      show this text
      --version                   show the version

Flags of logs, beside -n, -A, -l, --checkpoint and those for connecting:
  -c, --container NAME            only this container (default: all)
  -f, --follow=false              print what there is, and end
      --since DURATION            leave out lines older than this
      --since-time TIME           or those before this time
      --tail LINES                start this many lines from the end
      --timestamps                put its time before each line
      --prefix                    and its pod (default on a terminal)

Flags of port-forward:
      --address ADDRESS           where to listen (default: 127.0.0.1)
`
