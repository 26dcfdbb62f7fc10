# Made by `npm run generate` from src/admission/registration.ts. Do not edit.
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: graceguard
    webhooks:
      - name: validate.graceguard.dev
        admissionReviewVersions:
          - v1
        clientConfig:
          service:
            namespace: graceguard
            name: graceguard
            port: 443
            path: /validate
        failurePolicy: Ignore
        matchPolicy: Equivalent
        sideEffects: NoneOnDryRun
        namespaceSelector:
          matchExpressions:
            - key: kubernetes.io/metadata.name
              operator: NotIn
              values:
                - graceguard
        timeoutSeconds: 5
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
        matchConditions:
          - name: not-the-control-plane
            expression: "!request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller'])"
          - name: a-rule-could-fire
            expression: "request.operation == 'CREATE' ? true : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'statefulsets' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'nodes' && request.?subResource.orValue('') == '' ? (((has(object.metadata.annotations) && (!has(oldObject.metadata.annotations) || object.metadata.annotations != oldObject.metadata.annotations)) || (has(object.spec.taints) && (!has(oldObject.spec.taints) || object.spec.taints != oldObject.spec.taints)) || (has(object.metadata.labels) && (!has(oldObject.metadata.labels) || object.metadata.labels != oldObject.metadata.labels) && has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')) || (has(object.spec.unschedulable) && (!has(oldObject.spec.unschedulable) || object.spec.unschedulable != oldObject.spec.unschedulable) && has(object.metadata.annotations) && 'weave.works/kured-reboot-in-progress' in object.metadata.annotations)) || (has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute')) || (has(object.spec.taints) && object.spec.taints.exists(t, t.key == 'node.kubernetes.io/out-of-service')) || (has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) && (!has(object.metadata.finalizers) || object.metadata.finalizers != oldObject.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'nodes' && request.?subResource.orValue('') == 'status' ? ((has(oldObject.metadata.deletionTimestamp) && has(oldObject.metadata.finalizers) && (!has(object.metadata.finalizers) || object.metadata.finalizers != oldObject.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumeclaims' && request.?subResource.orValue('') == '' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pvc-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pvc-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumeclaims' && request.?subResource.orValue('') == 'status' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pvc-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pvc-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumes' && request.?subResource.orValue('') == '' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pv-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pv-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == '' && request.resource.resource == 'persistentvolumes' && request.?subResource.orValue('') == 'status' ? (((has(oldObject.metadata.finalizers) && 'kubernetes.io/pv-protection' in oldObject.metadata.finalizers) && !(has(object.metadata.finalizers) && 'kubernetes.io/pv-protection' in object.metadata.finalizers))) : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'deployments' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == 'apps' && request.resource.resource == 'replicasets' && request.?subResource.orValue('') == 'scale' ? (((has(object.spec) && has(object.spec.replicas) ? object.spec.replicas : 0) < (has(oldObject.spec) && has(oldObject.spec.replicas) ? oldObject.spec.replicas : 0))) : request.operation == 'UPDATE' && request.resource.group == 'autoscaling' && request.resource.resource == 'horizontalpodautoscalers' && request.?subResource.orValue('') == '' ? ((has(object.spec.minReplicas) && has(oldObject.spec.minReplicas) && object.spec.minReplicas < oldObject.spec.minReplicas)) : true"
      - name: protect-label.graceguard.dev
        admissionReviewVersions:
          - v1
        clientConfig:
          service:
            namespace: graceguard
            name: graceguard
            port: 443
            path: /validate
        failurePolicy: Ignore
        matchPolicy: Equivalent
        sideEffects: NoneOnDryRun
        namespaceSelector:
          matchExpressions:
            - key: kubernetes.io/metadata.name
              operator: NotIn
              values:
                - graceguard
        timeoutSeconds: 5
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
        matchConditions:
          - name: not-the-control-plane
            expression: "!request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller'])"
          - name: not-sent-already
            expression: "!((request.operation + ' ' + request.resource.group + '/' + request.resource.resource) in [\"DELETE /namespaces\",\"DELETE /pods\",\"DELETE /replicationcontrollers\",\"DELETE apiextensions.k8s.io/customresourcedefinitions\",\"DELETE apps/statefulsets\",\"DELETE apps/deployments\",\"DELETE apps/replicasets\",\"DELETE apps/daemonsets\",\"DELETE batch/jobs\",\"DELETE batch/cronjobs\",\"DELETE kustomize.toolkit.fluxcd.io/kustomizations\",\"DELETE helm.toolkit.fluxcd.io/helmreleases\",\"DELETE argoproj.io/applications\",\"DELETE pxc.percona.com/perconaxtradbclusters\",\"DELETE psmdb.percona.com/perconaservermongodbs\",\"DELETE pgv2.percona.com/perconapgclusters\",\"DELETE /persistentvolumeclaims\",\"DELETE /persistentvolumes\",\"DELETE argoproj.io/applicationsets\",\"DELETE apps.kruise.io/statefulsets\",\"DELETE sparkoperator.k8s.io/sparkapplications\",\"DELETE kubevirt.io/virtualmachines\",\"DELETE kubevirt.io/virtualmachineinstances\",\"DELETE core.strimzi.io/strimzipodsets\",\"DELETE kafka.strimzi.io/kafkas\",\"DELETE kafka.strimzi.io/kafkanodepools\",\"DELETE kafka.strimzi.io/kafkaconnects\",\"DELETE postgresql.cnpg.io/clusters\",\"DELETE rabbitmq.com/rabbitmqclusters\",\"UPDATE apps/statefulsets\",\"UPDATE apps/deployments\",\"UPDATE apps/daemonsets\",\"UPDATE apps/replicasets\",\"UPDATE /replicationcontrollers\",\"UPDATE batch/jobs\",\"UPDATE batch/cronjobs\",\"UPDATE /podtemplates\",\"UPDATE argoproj.io/rollouts\",\"UPDATE apps.kruise.io/clonesets\",\"UPDATE apps.kruise.io/statefulsets\",\"UPDATE apps.kruise.io/daemonsets\",\"UPDATE apps.kruise.io/broadcastjobs\",\"UPDATE apps.openshift.io/deploymentconfigs\",\"UPDATE keda.sh/scaledjobs\",\"UPDATE sparkoperator.k8s.io/sparkapplications\",\"UPDATE kubevirt.io/virtualmachines\",\"UPDATE kafka.strimzi.io/kafkas\",\"UPDATE kafka.strimzi.io/kafkanodepools\",\"UPDATE kafka.strimzi.io/kafkaconnects\",\"UPDATE postgresql.cnpg.io/clusters\",\"UPDATE rabbitmq.com/rabbitmqclusters\",\"DELETE /nodes\",\"UPDATE policy/poddisruptionbudgets\",\"DELETE /services\"])"
          - name: deleted-or-unlabelled
            expression: request.operation == 'DELETE' || !(object.metadata.?labels[?'graceguard.dev/protect'].orValue('') == 'true')
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: graceguard
    webhooks:
      - name: mutate.graceguard.dev
        admissionReviewVersions:
          - v1
        clientConfig:
          service:
            namespace: graceguard
            name: graceguard
            port: 443
            path: /mutate
        failurePolicy: Ignore
        matchPolicy: Equivalent
        sideEffects: NoneOnDryRun
        namespaceSelector:
          matchExpressions:
            - key: kubernetes.io/metadata.name
              operator: NotIn
              values:
                - graceguard
        timeoutSeconds: 2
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
custom:
  anyRule: ".exists(r, r.apiGroups.exists(g, g in ['*', request.resource.group]) && r.operations.exists(o, o in ['*', request.operation]) && r.resources.exists(n, n.split('/')[0] in ['*', request.resource.resource])) || "
  notExempt:
    name: not-exempt
    expression: "!(request.resource.group in [\"admissionregistration.k8s.io\",\"authentication.k8s.io\",\"authorization.k8s.io\",\"coordination.k8s.io\",\"events.k8s.io\",\"graceguard.dev\"]) && !(request.resource.group == '' && request.resource.resource == 'events')"
