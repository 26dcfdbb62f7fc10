# Made by `npm run generate` from deploy/chart. Do not edit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: graceguard-priority
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values:
          - system-cluster-critical
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: graceguard
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: graceguard
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: graceguard
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
---
apiVersion: v1
kind: Secret
metadata:
  name: graceguard-tls
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: graceguard-policy
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
data:
  policy.yaml: |
    apiVersion: graceguard.dev/v1
    kind: Policy
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
rules:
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
  - apiGroups:
      - admissionregistration.k8s.io
    resourceNames:
      - graceguard
    resources:
      - validatingwebhookconfigurations
      - mutatingwebhookconfigurations
    verbs:
      - get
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: graceguard
subjects:
  - kind: ServiceAccount
    name: graceguard
    namespace: graceguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
  namespace: kube-node-lease
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
  namespace: graceguard
rules:
  - apiGroups:
      - ""
    resourceNames:
      - graceguard-tls
    resources:
      - secrets
    verbs:
      - get
      - patch
  - apiGroups:
      - ""
    resourceNames:
      - graceguard-history
    resources:
      - configmaps
    verbs:
      - get
      - create
      - patch
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resourceNames:
      - graceguard-watchdog
    resources:
      - leases
    verbs:
      - get
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: graceguard
subjects:
  - kind: ServiceAccount
    name: graceguard
    namespace: graceguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
  namespace: graceguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: graceguard
subjects:
  - kind: ServiceAccount
    name: graceguard
    namespace: graceguard
---
apiVersion: v1
kind: Service
metadata:
  name: graceguard
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: webhook
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: v1
kind: Service
metadata:
  name: graceguard-metrics
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: graceguard
  ports:
    - name: webhook
      port: 9090
      targetPort: metrics
    - name: watchdog
      port: 9091
      targetPort: watchdog
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graceguard
  namespace: graceguard
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: graceguard
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: graceguard
        app.kubernetes.io/version: 0.2.0
      annotations:
        kubectl.kubernetes.io/default-container: webhook
    spec:
      serviceAccountName: graceguard
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys:
            - pod-template-hash
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: graceguard
              app.kubernetes.io/component: webhook
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys:
            - pod-template-hash
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: graceguard
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: graceguard:0.2.0
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - serve
            - --port=8443
            - --metrics-port=9090
            - --shutdown-delay=5s
            - --policy=/etc/graceguard/policy
            - --log-level=info
            - --history-namespace=graceguard
            - --tls-secret=graceguard-tls
            - --tls-overlap=10m
            - --service=graceguard/graceguard
          ports:
            - name: https
              containerPort: 8443
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - name: policy
              mountPath: /etc/graceguard/policy
              readOnly: true
        - name: watchdog
          image: graceguard:0.2.0
          imagePullPolicy: IfNotPresent
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
          command:
            - /bin/sh
            - -c
            - |
              trap 'kill $! 2>/dev/null; wait; exit 0' TERM INT
              while :; do
                graceguard "$@" &
                wait $!
                echo "the watchdog exited with $?, and starts again in 10s" >&2
                sleep 10 &
                wait $!
              done
            - keep-running
          args:
            - watchdog
            - --namespace=graceguard
            - --metrics-port=9091
            - --api-qps=50
            - --policy=/etc/graceguard/policy
            - --log-level=info
          env:
            - name: NODE_OPTIONS
              value: --max-old-space-size=320
          ports:
            - name: watchdog
              containerPort: 9091
          volumeMounts:
            - name: policy
              mountPath: /etc/graceguard/policy
              readOnly: true
      volumes:
        - name: policy
          configMap:
            name: graceguard-policy
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
webhooks:
  - admissionReviewVersions:
      - v1
    clientConfig:
      service:
        name: graceguard
        namespace: graceguard
        path: /mutate
        port: 443
    failurePolicy: Ignore
    matchPolicy: Equivalent
    name: mutate.graceguard.dev
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - graceguard
    reinvocationPolicy: IfNeeded
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard
webhooks:
  - admissionReviewVersions:
      - v1
    clientConfig:
      service:
        name: graceguard
        namespace: graceguard
        path: /validate
        port: 443
    failurePolicy: Ignore
    matchConditions:
      - expression: "!request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller'])"
        name: not-the-control-plane
      - expression: "request.operation == 'CREATE' ? true : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'statefulsets' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'nodes' && request.?subResource.orValue('') == '' ? (((has(object.metadata.annotations) && (!has(oldObject.metadata.annotations) || object.metadata.annotations != oldObject.metadata.annotations)) || (has(object.spec.taints) && (!has(oldObject.spec.taints) || object.spec.taints != oldObject.spec.taints)) || (has(object.metadata.labels) && (!has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels) && has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')) || (has(object.spec.unschedulable) && (!has(oldObject.spec.unschedulable) || object.spec.unschedulable != oldObject.spec.unschedulable) && has(object.metadata.annotations) && 'weave.works/kured-reboot-in-progress' in object.metadata.annotations)) || (has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')) || (has(object.spec.taints) && object.spec.taints.exists(t, t.key == 'node.kubernetes.io/out-of-service')) || (has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) && (!has(object.metadata.finalizers) || object.metadata.finalizers != oldObject.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'nodes' && request.?subResource.orValue('') == 'status' ? ((has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) && (!has(object.metadata.finalizers) || object.metadata.finalizers != oldObject.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumeclaims' && request.?subResource.orValue('') == '' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pvc-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pvc-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumeclaims' && request.?subResource.orValue('') == 'status' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pvc-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pvc-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumes' && request.?subResource.orValue('') == '' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pv-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pv-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumes' && request.?subResource.orValue('') == 'status' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pv-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pv-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'deployments' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'replicasets' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == 'autoscaling' && request.resource.resource == 'horizontalpodautoscalers' && request.?subResource.orValue('') == '' ? ((has(object.spec.minReplicas) && has(oldObject.spec.minReplicas) && object.spec.minReplicas < oldObject.spec.minReplicas)) : true"
        name: a-rule-could-fire
    matchPolicy: Equivalent
    name: validate.graceguard.dev
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - graceguard
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - DELETE
        resources:
          - namespaces
          - services
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - DELETE
        resources:
          - pods
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - replicationcontrollers
      - apiGroups:
          - apiextensions.k8s.io
        apiVersions:
          - v1
        operations:
          - DELETE
        resources:
          - customresourcedefinitions
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - daemonsets
          - deployments
          - replicasets
          - statefulsets
      - apiGroups:
          - batch
        apiVersions:
          - v1
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - cronjobs
          - jobs
      - apiGroups:
          - kustomize.toolkit.fluxcd.io
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - kustomizations
      - apiGroups:
          - helm.toolkit.fluxcd.io
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - helmreleases
      - apiGroups:
          - argoproj.io
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - applications
          - applicationsets
      - apiGroups:
          - pxc.percona.com
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - perconaxtradbclusters
      - apiGroups:
          - psmdb.percona.com
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - perconaservermongodbs
      - apiGroups:
          - pgv2.percona.com
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - perconapgclusters
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - DELETE
          - UPDATE
        resources:
          - nodes
          - persistentvolumeclaims
          - persistentvolumes
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods/eviction
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - deployments/scale
          - replicasets/scale
          - statefulsets/scale
      - apiGroups:
          - apps.kruise.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - statefulsets
      - apiGroups:
          - sparkoperator.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - sparkapplications
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - virtualmachines
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
        resources:
          - virtualmachineinstances
      - apiGroups:
          - core.strimzi.io
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - strimzipodsets
      - apiGroups:
          - kafka.strimzi.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - kafkaconnects
          - kafkanodepools
          - kafkas
      - apiGroups:
          - postgresql.cnpg.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - clusters
      - apiGroups:
          - rabbitmq.com
        apiVersions:
          - "*"
        operations:
          - CREATE
          - DELETE
          - UPDATE
        resources:
          - rabbitmqclusters
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - podtemplates
      - apiGroups:
          - argoproj.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - rollouts
      - apiGroups:
          - apps.kruise.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - broadcastjobs
          - clonesets
          - daemonsets
      - apiGroups:
          - apps.openshift.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - deploymentconfigs
      - apiGroups:
          - keda.sh
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - scaledjobs
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - namespaces/finalize
          - nodes/status
          - persistentvolumeclaims/status
          - persistentvolumes/status
      - apiGroups:
          - policy
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - poddisruptionbudgets
      - apiGroups:
          - autoscaling
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - horizontalpodautoscalers
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
  - admissionReviewVersions:
      - v1
    clientConfig:
      service:
        name: graceguard
        namespace: graceguard
        path: /validate
        port: 443
    failurePolicy: Ignore
    matchConditions:
      - expression: "!request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller'])"
        name: not-the-control-plane
      - expression: "!((request.operation + ' ' + request.resource.group + '/' + request.resource.resource) in [\"DELETE /namespaces\",\"DELETE /pods\",\"DELETE /replicationcontrollers\",\"DELETE apiextensions.k8s.io/customresourcedefinitions\",\"DELETE apps/statefulsets\",\"DELETE apps/deployments\",\"DELETE apps/replicasets\",\"DELETE apps/daemonsets\",\"DELETE batch/jobs\",\"DELETE batch/cronjobs\",\"DELETE kustomize.toolkit.fluxcd.io/kustomizations\",\"DELETE helm.toolkit.fluxcd.io/helmreleases\",\"DELETE argoproj.io/applications\",\"DELETE pxc.percona.com/perconaxtradbclusters\",\"DELETE psmdb.percona.com/perconaservermongodbs\",\"DELETE pgv2.percona.com/perconapgclusters\",\"DELETE /persistentvolumeclaims\",\"DELETE /persistentvolumes\",\"DELETE argoproj.io/applicationsets\",\"DELETE apps.kruise.io/statefulsets\",\"DELETE sparkoperator.k8s.io/sparkapplications\",\"DELETE kubevirt.io/virtualmachines\",\"DELETE kubevirt.io/virtualmachineinstances\",\"DELETE core.strimzi.io/strimzipodsets\",\"DELETE kafka.strimzi.io/kafkas\",\"DELETE kafka.strimzi.io/kafkanodepools\",\"DELETE kafka.strimzi.io/kafkaconnects\",\"DELETE postgresql.cnpg.io/clusters\",\"DELETE rabbitmq.com/rabbitmqclusters\",\"UPDATE apps/statefulsets\",\"UPDATE apps/deployments\",\"UPDATE apps/daemonsets\",\"UPDATE apps/replicasets\",\"UPDATE /replicationcontrollers\",\"UPDATE batch/jobs\",\"UPDATE batch/cronjobs\",\"UPDATE /podtemplates\",\"UPDATE argoproj.io/rollouts\",\"UPDATE apps.kruise.io/clonesets\",\"UPDATE apps.kruise.io/statefulsets\",\"UPDATE apps.kruise.io/daemonsets\",\"UPDATE apps.kruise.io/broadcastjobs\",\"UPDATE apps.openshift.io/deploymentconfigs\",\"UPDATE keda.sh/scaledjobs\",\"UPDATE sparkoperator.k8s.io/sparkapplications\",\"UPDATE kubevirt.io/virtualmachines\",\"UPDATE kafka.strimzi.io/kafkas\",\"UPDATE kafka.strimzi.io/kafkanodepools\",\"UPDATE kafka.strimzi.io/kafkaconnects\",\"UPDATE postgresql.cnpg.io/clusters\",\"UPDATE rabbitmq.com/rabbitmqclusters\",\"DELETE /nodes\",\"UPDATE policy/poddisruptionbudgets\",\"DELETE /services\"])"
        name: not-sent-already
      - expression: request.operation == 'DELETE' || !(object.metadata.?labels[?'graceguard.dev/protect'].orValue('') == 'true')
        name: deleted-or-unlabelled
    matchPolicy: Equivalent
    name: protect-label.graceguard.dev
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - graceguard
    objectSelector:
      matchLabels:
        graceguard.dev/protect: "true"
    rules:
      - apiGroups:
          - "*"
        apiVersions:
          - "*"
        operations:
          - DELETE
          - UPDATE
        resources:
          - "*"
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard-ca-bundle
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - admissionregistration.k8s.io
        apiVersions:
          - "*"
        resources:
          - validatingwebhookconfigurations
          - mutatingwebhookconfigurations
        resourceNames:
          - graceguard
        operations:
          - UPDATE
  matchConditions:
    - name: is-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:graceguard:graceguard'
  variables:
    - name: before
      expression: dyn(oldObject).?webhooks.orValue([])
    - name: after
      expression: dyn(object).?webhooks.orValue([])
  validations:
    - expression: size(variables.after) == size(variables.before) && variables.after.all(after, variables.before.exists(before, size(after) == size(before) && after.all(key, key == 'clientConfig' || key in before && after[key] == before[key]) && after.clientConfig.?service == before.clientConfig.?service && after.clientConfig.?url == before.clientConfig.?url))
      message: graceguard's ServiceAccount may change only the caBundle of its webhooks
      reason: Forbidden
    - expression: "['labels', 'annotations', 'ownerReferences', 'finalizers'].all(key, dyn(object).metadata[?key] == dyn(oldObject).metadata[?key])"
      message: graceguard's ServiceAccount may change only the caBundle of its webhooks, not their metadata
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/version: 0.2.0
  name: graceguard-ca-bundle
spec:
  policyName: graceguard-ca-bundle
  validationActions:
    - Deny
