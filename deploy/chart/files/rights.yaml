# Made by `npm run generate` from src/kube/rbac.ts. Do not edit.
webhook:
  cluster:
    - apiGroups:
        - ""
      resources:
        - pods
        - nodes
        - namespaces
        - persistentvolumeclaims
        - persistentvolumes
        - replicationcontrollers
      verbs:
        - get
        - list
    - apiGroups:
        - storage.k8s.io
      resources:
        - csinodes
      verbs:
        - get
        - list
    - apiGroups:
        - resource.k8s.io
      resources:
        - resourceclaims
      verbs:
        - get
        - list
    - apiGroups:
        - apps
      resources:
        - statefulsets
        - deployments
        - replicasets
        - daemonsets
      verbs:
        - get
        - list
    - apiGroups:
        - batch
      resources:
        - jobs
        - cronjobs
      verbs:
        - get
        - list
    - apiGroups:
        - resource.k8s.io
      resources:
        - resourceslices
      verbs:
        - list
    - apiGroups:
        - ""
      resources:
        - events
      verbs:
        - list
        - create
        - patch
    - apiGroups:
        - policy
      resources:
        - poddisruptionbudgets
      verbs:
        - list
    - apiGroups:
        - autoscaling
      resources:
        - horizontalpodautoscalers
      verbs:
        - list
    - apiGroups:
        - admissionregistration.k8s.io
      resources:
        - validatingwebhookconfigurations
        - mutatingwebhookconfigurations
      verbs:
        - list
  kube-node-lease:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - list
certificates:
  own:
    - apiGroups:
        - ""
      resources:
        - secrets
      resourceNames:
        - graceguard-tls
      verbs:
        - get
        - patch
  cluster:
    - apiGroups:
        - admissionregistration.k8s.io
      resources:
        - validatingwebhookconfigurations
        - mutatingwebhookconfigurations
      resourceNames:
        - graceguard
      verbs:
        - get
        - patch
history:
  own:
    - apiGroups:
        - ""
      resources:
        - configmaps
      resourceNames:
        - graceguard-history
      verbs:
        - get
        - create
        - patch
watchdog:
  cluster:
    - apiGroups:
        - ""
      resources:
        - pods
        - nodes
        - namespaces
        - persistentvolumeclaims
        - persistentvolumes
        - replicationcontrollers
      verbs:
        - get
        - list
    - apiGroups:
        - storage.k8s.io
      resources:
        - csinodes
      verbs:
        - get
        - list
    - apiGroups:
        - resource.k8s.io
      resources:
        - resourceclaims
      verbs:
        - get
        - list
    - apiGroups:
        - apps
      resources:
        - statefulsets
        - deployments
        - replicasets
        - daemonsets
      verbs:
        - get
        - list
    - apiGroups:
        - batch
      resources:
        - jobs
        - cronjobs
      verbs:
        - get
        - list
    - apiGroups:
        - resource.k8s.io
      resources:
        - resourceslices
      verbs:
        - list
    - apiGroups:
        - ""
      resources:
        - events
      verbs:
        - list
        - create
        - patch
    - apiGroups:
        - ""
      resources:
        - pods
        - persistentvolumeclaims
        - namespaces
      verbs:
        - watch
    - apiGroups:
        - apiregistration.k8s.io
      resources:
        - apiservices
      verbs:
        - get
        - list
  kube-node-lease:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - get
        - list
  own:
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - create
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      resourceNames:
        - graceguard-watchdog
      verbs:
        - get
        - update
graph:
  cluster:
    - apiGroups:
        - ""
      resources:
        - nodes
        - persistentvolumes
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - storage.k8s.io
      resources:
        - volumeattachments
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - apiextensions.k8s.io
      resources:
        - customresourcedefinitions
      verbs:
        - get
        - list
        - watch
    - apiGroups:
        - policy
      resources:
        - poddisruptionbudgets
      verbs:
        - get
        - list
    - apiGroups:
        - ""
      resources:
        - services
      verbs:
        - get
        - list
    - apiGroups:
        - discovery.k8s.io
      resources:
        - endpointslices
      verbs:
        - get
        - list
    - apiGroups:
        - admissionregistration.k8s.io
      resources:
        - validatingwebhookconfigurations
        - mutatingwebhookconfigurations
      verbs:
        - list
controllers:
  cluster:
    - apiGroups:
        - rbac.authorization.k8s.io
      resources:
        - roles
        - rolebindings
        - clusterroles
        - clusterrolebindings
      verbs:
        - list
    - apiGroups:
        - coordination.k8s.io
      resources:
        - leases
      verbs:
        - list
agent:
  cluster:
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - list
        - watch
    - apiGroups:
        - ""
      resources:
        - nodes
      verbs:
        - get
    - apiGroups:
        - graceguard.dev
      resources:
        - nodereports
      verbs:
        - get
        - create
        - patch
reports:
  cluster:
    - apiGroups:
        - graceguard.dev
      resources:
        - nodereports
      verbs:
        - get
        - list
removal:
  cluster:
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - delete
probe:
  cluster:
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - delete
        - patch
