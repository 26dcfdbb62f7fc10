# For scripts/code-cache.js: a StatefulSet's pod that is stuck on an unreachable node.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db, namespace: shop, uid: set }
spec:
  replicas: 1
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      terminationGracePeriodSeconds: 604800
      containers: [{ name: db, image: "db:1" }]
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  uid: pod
  labels: { app: db }
  deletionTimestamp: "2026-06-01T11:20:00Z"
  deletionGracePeriodSeconds: 30
  ownerReferences:
    - { apiVersion: apps/v1, kind: StatefulSet, name: db, uid: set, controller: true }
spec:
  nodeName: worker
  containers:
    - name: db
      image: db:1
status:
  phase: Running
  containerStatuses:
    - { name: db, state: { running: { startedAt: "2026-06-01T10:00:00Z" } } }
---
apiVersion: v1
kind: Node
metadata:
  name: worker
status:
  conditions:
    - type: Ready
      status: Unknown
      lastTransitionTime: "2026-06-01T11:15:00Z"
---
apiVersion: v1
kind: Event
metadata: { name: db-0.1, namespace: shop }
involvedObject: { kind: Pod, name: db-0, namespace: shop, uid: pod }
reason: NodeNotReady
message: Node is not ready
lastTimestamp: "2026-06-01T12:00:00Z"
