# Installs operator.ts in the namespace webapp-system. Build an image that runs it, and name that below.
apiVersion: v1
kind: Namespace
metadata: { name: webapp-system }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: webapps.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: WebApp, plural: webapps }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: { type: string }
                replicas: { type: integer, minimum: 0 }
                config: { type: object, additionalProperties: { type: string } }
                secretName: { type: string }
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer }
                      lastTransitionTime: { type: string }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: webapp-operator, namespace: webapp-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: webapp-operator }
rules:
  - { apiGroups: [example.com], resources: [webapps], verbs: [list, watch, patch] }
  - { apiGroups: [example.com], resources: [webapps/status], verbs: [patch] }
  - { apiGroups: [example.com], resources: [webapps/finalizers], verbs: [update] }
  - { apiGroups: [''], resources: [configmaps, services], verbs: [list, watch, create, patch] }
  - { apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, patch] }
  - { apiGroups: [''], resources: [secrets], verbs: [list, watch] }
  - { apiGroups: [''], resources: [events], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: webapp-operator }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: webapp-operator }
subjects: [{ kind: ServiceAccount, name: webapp-operator, namespace: webapp-system }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: webapp-operator, namespace: webapp-system }
rules: [{ apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: webapp-operator, namespace: webapp-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: webapp-operator }
subjects: [{ kind: ServiceAccount, name: webapp-operator, namespace: webapp-system }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: webapp-operator, namespace: webapp-system }
spec:
  replicas: 2
  selector: { matchLabels: { app: webapp-operator } }
  template:
    metadata: { labels: { app: webapp-operator } }
    spec:
      serviceAccountName: webapp-operator
      containers:
        - name: operator
          image: webapp-operator
          livenessProbe: { httpGet: { path: /livez, port: 8080 } }
          readinessProbe: { httpGet: { path: /readyz, port: 8080 } }
