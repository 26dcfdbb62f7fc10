apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-deletion-protection-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - "*"
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - "*"
  matchConditions:
    - name: could-fire
      expression: ((dyn(oldObject).?metadata.?deletionTimestamp.orValue(null) == null && (dyn(oldObject).?metadata.?labels.orValue({})[?"graceguard.dev/protect"].orValue("") == "true")) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: deletionProtectionExcused
      expression: (1 == 1 && "deletion-protection" in variables.allowed && variables.allowedNow)
    - name: deletionProtectionLevel
      expression: 'dyn(oldObject).?metadata.?labels.orValue({})[?"graceguard.dev/protect"].orValue("") == "true" ? [3, false ? 2 : 3, variables.deletionProtectionExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.deletionProtectionLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[deletion-protection] " + request.kind.kind + " " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : string(variables.ns) + "/") + string(variables.name) + " is protected " + ("by the label graceguard.dev/protect. If it has to go, first remove the label.")'
  validations:
    - expression: variables.level != 3
      messageExpression: 'variables.message + (1 == 0 ? "" : request.operation == "CREATE" ? " To go ahead anyway, add the annotation graceguard.dev/allow: deletion-protection, and " + "a date" + " in graceguard.dev/allow-until" : " # Or, to go ahead anyway: kubectl " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : "-n " + string(variables.ns) + " ") + "annotate --overwrite " + request.resource.resource + (request.resource.group == "" ? "" : "." + string(request.resource.group)) + " " + string(variables.name) + " graceguard.dev/allow=" + (variables.allowedNow ? variables.allowed.filter(id, id != "deletion-protection" && id.matches("^[a-z0-9-]+$")).map(id, id + ",").join() : "") + "deletion-protection graceguard.dev/allow-until=" + "$(date -u +%F)")'
      message: "[deletion-protection] A protected object may not be deleted, nor may anything whose deletion would take it."
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-deletion-protection-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-deletion-protection-deny
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-deletion-protection-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - "*"
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - "*"
  matchConditions:
    - name: could-fire
      expression: ((dyn(oldObject).?metadata.?deletionTimestamp.orValue(null) == null && (dyn(oldObject).?metadata.?labels.orValue({})[?"graceguard.dev/protect"].orValue("") == "true")) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: deletionProtectionExcused
      expression: (1 == 1 && "deletion-protection" in variables.allowed && variables.allowedNow)
    - name: deletionProtectionLevel
      expression: 'dyn(oldObject).?metadata.?labels.orValue({})[?"graceguard.dev/protect"].orValue("") == "true" ? [3, false ? 2 : 3, variables.deletionProtectionExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.deletionProtectionLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[deletion-protection] " + request.kind.kind + " " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : string(variables.ns) + "/") + string(variables.name) + " is protected " + ("by the label graceguard.dev/protect. If it has to go, first remove the label.")'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[deletion-protection] A protected object may not be deleted, nor may anything whose deletion would take it."
      reason: Forbidden
  auditAnnotations:
    - key: deletion-protection
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.deletionProtectionLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.deletionProtectionExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-deletion-protection-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-deletion-protection-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-statefulset-scale-first-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - DELETE
        resources:
          - statefulsets
  matchConditions:
    - name: could-fire
      expression: ((!has(oldObject.metadata.deletionTimestamp) && !(dyn(request).?options.?propagationPolicy.orValue("") == "Orphan" || dyn(request).?options.?orphanDependents.orValue(false))) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: wanted
      expression: dyn(oldObject).?spec.?replicas.orValue(1)
    - name: losesClaims
      expression: (dyn(oldObject).?spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue("Retain") == "Delete" && size(dyn(oldObject).?spec.?volumeClaimTemplates.orValue([])) > 0)
    - name: owned
      expression: dyn(oldObject).?metadata.?ownerReferences.orValue([]).exists(o, dyn(o).?controller.orValue(false))
    - name: deletingKeepsClaims
      expression: (variables.losesClaims && dyn(oldObject).?spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue("Retain") != "Delete")
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: statefulsetScaleFirstExcused
      expression: (1 == 1 && "statefulset-scale-first" in variables.allowed && variables.allowedNow)
    - name: statefulsetScaleFirstLevel
      expression: '(variables.wanted > 0 || dyn(oldObject).?status.?replicas.orValue(0) > 0) ? [3, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || (variables.wanted == 0 || variables.deletingKeepsClaims || variables.owned || ("meta.helm.sh/release-name" in dyn(oldObject).?metadata.?annotations.orValue({}) && 1 == 1))) ? 2 : 3, variables.statefulsetScaleFirstExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.statefulsetScaleFirstLevel, variables.modeSettled].min()"
    - name: message
      expression: "\"[statefulset-scale-first] \" + (variables.wanted == 0 ? \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" is scaled to 0, but still has pods. Deleting it will not speed that up.\" : (variables.wanted == 1 ? \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" still has 1 replica. Once it is deleted, nothing shows whether the pod stops.\" : \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" still has \" + string(variables.wanted) + \" replicas. Deleting it stops them all at once, in no order.\") + \" \" + (variables.deletingKeepsClaims ? \"Do not scale to 0: whenScaled: Delete would delete its PVCs. If order matters, stop its members by hand.\" : variables.owned ? \"Stop it through its owner.\" : (variables.losesClaims ? \"Scaling to 0 also deletes its pods' PVCs. To keep those, first run: kubectl -n \" + string(variables.ns) + \" patch sts \" + string(variables.name) + \" -p '{\\\"spec\\\":{\\\"persistentVolumeClaimRetentionPolicy\\\":{\\\"whenScaled\\\":\\\"Retain\\\",\\\"whenDeleted\\\":\\\"Retain\\\"}}}'\" : \"Scale to 0 first: kubectl -n \" + string(variables.ns) + \" scale statefulset \" + string(variables.name) + \" --replicas=0\")))"
  validations:
    - expression: variables.level != 3
      messageExpression: 'variables.message + (1 == 0 ? "" : request.operation == "CREATE" ? " To go ahead anyway, add the annotation graceguard.dev/allow: statefulset-scale-first, and " + "a date" + " in graceguard.dev/allow-until" : " # Or, to go ahead anyway: kubectl " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : "-n " + string(variables.ns) + " ") + "annotate --overwrite " + request.resource.resource + (request.resource.group == "" ? "" : "." + string(request.resource.group)) + " " + string(variables.name) + " graceguard.dev/allow=" + (variables.allowedNow ? variables.allowed.filter(id, id != "statefulset-scale-first" && id.matches("^[a-z0-9-]+$")).map(id, id + ",").join() : "") + "statefulset-scale-first graceguard.dev/allow-until=" + "$(date -u +%F)")'
      message: "[statefulset-scale-first] Deleting a StatefulSet that still has pods stops them all at once, in no order."
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-statefulset-scale-first-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-statefulset-scale-first-deny
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-statefulset-scale-first-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - DELETE
        resources:
          - statefulsets
  matchConditions:
    - name: could-fire
      expression: ((!has(oldObject.metadata.deletionTimestamp) && !(dyn(request).?options.?propagationPolicy.orValue("") == "Orphan" || dyn(request).?options.?orphanDependents.orValue(false))) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: wanted
      expression: dyn(oldObject).?spec.?replicas.orValue(1)
    - name: losesClaims
      expression: (dyn(oldObject).?spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue("Retain") == "Delete" && size(dyn(oldObject).?spec.?volumeClaimTemplates.orValue([])) > 0)
    - name: owned
      expression: dyn(oldObject).?metadata.?ownerReferences.orValue([]).exists(o, dyn(o).?controller.orValue(false))
    - name: deletingKeepsClaims
      expression: (variables.losesClaims && dyn(oldObject).?spec.?persistentVolumeClaimRetentionPolicy.?whenDeleted.orValue("Retain") != "Delete")
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: statefulsetScaleFirstExcused
      expression: (1 == 1 && "statefulset-scale-first" in variables.allowed && variables.allowedNow)
    - name: statefulsetScaleFirstLevel
      expression: '(variables.wanted > 0 || dyn(oldObject).?status.?replicas.orValue(0) > 0) ? [3, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || (variables.wanted == 0 || variables.deletingKeepsClaims || variables.owned || ("meta.helm.sh/release-name" in dyn(oldObject).?metadata.?annotations.orValue({}) && 1 == 1))) ? 2 : 3, variables.statefulsetScaleFirstExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.statefulsetScaleFirstLevel, variables.modeSettled].min()"
    - name: message
      expression: "\"[statefulset-scale-first] \" + (variables.wanted == 0 ? \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" is scaled to 0, but still has pods. Deleting it will not speed that up.\" : (variables.wanted == 1 ? \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" still has 1 replica. Once it is deleted, nothing shows whether the pod stops.\" : \"StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" still has \" + string(variables.wanted) + \" replicas. Deleting it stops them all at once, in no order.\") + \" \" + (variables.deletingKeepsClaims ? \"Do not scale to 0: whenScaled: Delete would delete its PVCs. If order matters, stop its members by hand.\" : variables.owned ? \"Stop it through its owner.\" : (variables.losesClaims ? \"Scaling to 0 also deletes its pods' PVCs. To keep those, first run: kubectl -n \" + string(variables.ns) + \" patch sts \" + string(variables.name) + \" -p '{\\\"spec\\\":{\\\"persistentVolumeClaimRetentionPolicy\\\":{\\\"whenScaled\\\":\\\"Retain\\\",\\\"whenDeleted\\\":\\\"Retain\\\"}}}'\" : \"Scale to 0 first: kubectl -n \" + string(variables.ns) + \" scale statefulset \" + string(variables.name) + \" --replicas=0\")))"
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[statefulset-scale-first] Deleting a StatefulSet that still has pods stops them all at once, in no order."
      reason: Forbidden
  auditAnnotations:
    - key: statefulset-scale-first
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.statefulsetScaleFirstLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.statefulsetScaleFirstExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-statefulset-scale-first-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-statefulset-scale-first-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-noexecute-before-reboot-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - nodes
  matchConditions:
    - name: could-fire
      expression: (has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute') && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: added
      expression: dyn(object).?spec.?taints.orValue([]).filter(t, t.effect == "NoExecute" && !t.key.matches("^node\\.kubernetes\\.io/(not-ready|unreachable|out-of-service)$|^node\\.cloudprovider\\.kubernetes\\.io/(uninitialized|shutdown)$|/agent-not-ready$|^karpenter\\.sh/unregistered$|^aws-node-termination-handler/|^medik8s\\.io/(remediation|fence-agents-remediation)$|^remediation\\.medik8s\\.io/|^readiness\\.k8s\\.io/") && !dyn(oldObject).?spec.?taints.orValue([]).exists(o, o.effect == "NoExecute" && o.key == t.key && o.?value == t.?value)).map(t, t.key)
    - name: rebootsNow
      expression: ((has(object.metadata.deletionTimestamp) && "karpenter.sh/termination" in dyn(object).?metadata.?finalizers.orValue([])) || (dyn(object).?metadata.?annotations.orValue({})[?"graceguard.dev/reboot-planned"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && has(object.spec.unschedulable))) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-ok"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/post-config-action"].optMap(v, [v]).orValue([]).exists(value, value == "Rebooting") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredDrain"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^drain"))) || dyn(object).?metadata.?annotations.orValue({})[?"talos.dev/cordoned"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"aws-node-termination-handler/action"].optMap(v, [v]).orValue([]).exists(value, value == "UncordonAfterReboot") || dyn(object).?metadata.?labels.orValue({})[?"node.kubernetes.io/exclude-from-external-load-balancers"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^(aws-node-termination-handler|karpenter)$"))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/active-node-maintenance"].optMap(v, [v]).orValue([]).exists(value, value == "ONGOING") || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/spot-itn", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/asg-lifecycle-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/scheduled-maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/maintenance-window-started", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "baremetal.cluster.gke.io/maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediator.kubernetes.azure.com/unschedulable", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disrupted", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disruption", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ToBeDeletedByClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ignore-taint.cluster-autoscaler.kubernetes.io/oke-impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "medik8s.io/drain", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/self-node-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/fence-agents-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "VMEventScheduled", c.status).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && !object.status.conditions.exists(c, c.type == 'VMEventScheduled' && c.?message.orValue('').matches("(?i)^\\W*Freeze")))) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "Ready", c.status).exists(value, (value == "False" && object.status.conditions.exists(c, c.type == 'Ready' && c.?message.orValue('').matches("(?i)node is shutting down"))))))
    - name: rebootPending
      expression: (dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/before-reboot"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/state"].optMap(v, [v]).orValue([]).exists(value, value == "Working") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredConfig"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value != object.metadata.annotations[?'machineconfiguration.openshift.io/currentConfig'].orValue(value))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/scheduled-maintenance-time"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "weave.works/kured-node-reboot", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "UpdateInProgress", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/rebalance-recommendation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "DeletionCandidateOfClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "node.cluster.x-k8s.io/outdated-revision", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])))
    - name: taints
      expression: variables.added.map(key, key + ":NoExecute").join(", ")
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: noexecuteBeforeRebootExcused
      expression: (1 == 1 && "noexecute-before-reboot" in variables.allowed && variables.allowedNow)
    - name: noexecuteBeforeRebootLevel
      expression: '((variables.added.exists(key, !(key in [])) ? 1 : 0) == 1 && (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) > 0) ? [3, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) == 1) ? 2 : 3, variables.noexecuteBeforeRebootExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.noexecuteBeforeRebootLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[noexecute-before-reboot] " + ((variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) == 2 ? "Node " + string(variables.name) + " is about to reboot" : "Node " + string(variables.name) + " has a reboot pending") + ". Taint " + string(variables.taints) + " evicts its pods. Pods still stopping at reboot stay Terminating. Drain instead: kubectl drain " + string(variables.name) + " --ignore-daemonsets"'
  validations:
    - expression: variables.level != 3
      messageExpression: 'variables.message + (1 == 0 ? "" : request.operation == "CREATE" ? " To go ahead anyway, add the annotation graceguard.dev/allow: noexecute-before-reboot, and " + "a date" + " in graceguard.dev/allow-until" : " # Or, to go ahead anyway: kubectl " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : "-n " + string(variables.ns) + " ") + "annotate --overwrite " + request.resource.resource + (request.resource.group == "" ? "" : "." + string(request.resource.group)) + " " + string(variables.name) + " graceguard.dev/allow=" + (variables.allowedNow ? variables.allowed.filter(id, id != "noexecute-before-reboot" && id.matches("^[a-z0-9-]+$")).map(id, id + ",").join() : "") + "noexecute-before-reboot graceguard.dev/allow-until=" + "$(date -u +%F)")'
      message: "[noexecute-before-reboot] Pods evicted by a taint just before a reboot cannot finish, and stay Terminating while the node is down."
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-noexecute-before-reboot-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-noexecute-before-reboot-deny
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-noexecute-before-reboot-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - nodes
  matchConditions:
    - name: could-fire
      expression: (has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute') && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: added
      expression: dyn(object).?spec.?taints.orValue([]).filter(t, t.effect == "NoExecute" && !t.key.matches("^node\\.kubernetes\\.io/(not-ready|unreachable|out-of-service)$|^node\\.cloudprovider\\.kubernetes\\.io/(uninitialized|shutdown)$|/agent-not-ready$|^karpenter\\.sh/unregistered$|^aws-node-termination-handler/|^medik8s\\.io/(remediation|fence-agents-remediation)$|^remediation\\.medik8s\\.io/|^readiness\\.k8s\\.io/") && !dyn(oldObject).?spec.?taints.orValue([]).exists(o, o.effect == "NoExecute" && o.key == t.key && o.?value == t.?value)).map(t, t.key)
    - name: rebootsNow
      expression: ((has(object.metadata.deletionTimestamp) && "karpenter.sh/termination" in dyn(object).?metadata.?finalizers.orValue([])) || (dyn(object).?metadata.?annotations.orValue({})[?"graceguard.dev/reboot-planned"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && has(object.spec.unschedulable))) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-ok"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/post-config-action"].optMap(v, [v]).orValue([]).exists(value, value == "Rebooting") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredDrain"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^drain"))) || dyn(object).?metadata.?annotations.orValue({})[?"talos.dev/cordoned"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"aws-node-termination-handler/action"].optMap(v, [v]).orValue([]).exists(value, value == "UncordonAfterReboot") || dyn(object).?metadata.?labels.orValue({})[?"node.kubernetes.io/exclude-from-external-load-balancers"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^(aws-node-termination-handler|karpenter)$"))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/active-node-maintenance"].optMap(v, [v]).orValue([]).exists(value, value == "ONGOING") || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/spot-itn", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/asg-lifecycle-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/scheduled-maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/maintenance-window-started", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "baremetal.cluster.gke.io/maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediator.kubernetes.azure.com/unschedulable", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disrupted", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disruption", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ToBeDeletedByClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ignore-taint.cluster-autoscaler.kubernetes.io/oke-impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "medik8s.io/drain", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/self-node-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/fence-agents-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "VMEventScheduled", c.status).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && !object.status.conditions.exists(c, c.type == 'VMEventScheduled' && c.?message.orValue('').matches("(?i)^\\W*Freeze")))) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "Ready", c.status).exists(value, (value == "False" && object.status.conditions.exists(c, c.type == 'Ready' && c.?message.orValue('').matches("(?i)node is shutting down"))))))
    - name: rebootPending
      expression: (dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/before-reboot"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/state"].optMap(v, [v]).orValue([]).exists(value, value == "Working") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredConfig"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value != object.metadata.annotations[?'machineconfiguration.openshift.io/currentConfig'].orValue(value))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/scheduled-maintenance-time"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "weave.works/kured-node-reboot", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "UpdateInProgress", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/rebalance-recommendation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "DeletionCandidateOfClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "node.cluster.x-k8s.io/outdated-revision", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])))
    - name: taints
      expression: variables.added.map(key, key + ":NoExecute").join(", ")
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: noexecuteBeforeRebootExcused
      expression: (1 == 1 && "noexecute-before-reboot" in variables.allowed && variables.allowedNow)
    - name: noexecuteBeforeRebootLevel
      expression: '((variables.added.exists(key, !(key in [])) ? 1 : 0) == 1 && (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) > 0) ? [3, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) == 1) ? 2 : 3, variables.noexecuteBeforeRebootExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.noexecuteBeforeRebootLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[noexecute-before-reboot] " + ((variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) == 2 ? "Node " + string(variables.name) + " is about to reboot" : "Node " + string(variables.name) + " has a reboot pending") + ". Taint " + string(variables.taints) + " evicts its pods. Pods still stopping at reboot stay Terminating. Drain instead: kubectl drain " + string(variables.name) + " --ignore-daemonsets"'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[noexecute-before-reboot] Pods evicted by a taint just before a reboot cannot finish, and stay Terminating while the node is down."
      reason: Forbidden
  auditAnnotations:
    - key: noexecute-before-reboot
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.noexecuteBeforeRebootLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.noexecuteBeforeRebootExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-noexecute-before-reboot-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-noexecute-before-reboot-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-noexecute-taint-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - nodes
  matchConditions:
    - name: could-fire
      expression: (has(object.spec.taints) && object.spec.taints.exists(t, t.effect == 'NoExecute') && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: added
      expression: dyn(object).?spec.?taints.orValue([]).filter(t, t.effect == "NoExecute" && !t.key.matches("^node\\.kubernetes\\.io/(not-ready|unreachable|out-of-service)$|^node\\.cloudprovider\\.kubernetes\\.io/(uninitialized|shutdown)$|/agent-not-ready$|^karpenter\\.sh/unregistered$|^aws-node-termination-handler/|^medik8s\\.io/(remediation|fence-agents-remediation)$|^remediation\\.medik8s\\.io/|^readiness\\.k8s\\.io/") && !dyn(oldObject).?spec.?taints.orValue([]).exists(o, o.effect == "NoExecute" && o.key == t.key && o.?value == t.?value)).map(t, t.key)
    - name: taints
      expression: variables.added.map(key, key + ":NoExecute").join(", ")
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: noexecuteTaintExcused
      expression: (1 == 1 && "noexecute-taint" in variables.allowed && variables.allowedNow)
    - name: noexecuteTaintLevel
      expression: '(variables.added.exists(key, !(key in [])) ? 1 : 0) == 1 ? [2, (0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) ? 2 : 3, variables.noexecuteTaintExcused ? 1 : 3].min() : 0'
    - name: rebootsNow
      expression: ((has(object.metadata.deletionTimestamp) && "karpenter.sh/termination" in dyn(object).?metadata.?finalizers.orValue([])) || (dyn(object).?metadata.?annotations.orValue({})[?"graceguard.dev/reboot-planned"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && has(object.spec.unschedulable))) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-ok"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/post-config-action"].optMap(v, [v]).orValue([]).exists(value, value == "Rebooting") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredDrain"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^drain"))) || dyn(object).?metadata.?annotations.orValue({})[?"talos.dev/cordoned"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"aws-node-termination-handler/action"].optMap(v, [v]).orValue([]).exists(value, value == "UncordonAfterReboot") || dyn(object).?metadata.?labels.orValue({})[?"node.kubernetes.io/exclude-from-external-load-balancers"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value.matches("^(aws-node-termination-handler|karpenter)$"))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/active-node-maintenance"].optMap(v, [v]).orValue([]).exists(value, value == "ONGOING") || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/spot-itn", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/asg-lifecycle-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/scheduled-maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "cloud.google.com/maintenance-window-started", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "baremetal.cluster.gke.io/maintenance", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediator.kubernetes.azure.com/unschedulable", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disrupted", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "karpenter.sh/disruption", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ToBeDeletedByClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "ignore-taint.cluster-autoscaler.kubernetes.io/oke-impending-node-termination", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "medik8s.io/drain", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/self-node-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "remediation.medik8s.io/fence-agents-remediation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "VMEventScheduled", c.status).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && !object.status.conditions.exists(c, c.type == 'VMEventScheduled' && c.?message.orValue('').matches("(?i)^\\W*Freeze")))) || dyn(object).?status.?conditions.orValue([]).map(c, c.type == "Ready", c.status).exists(value, (value == "False" && object.status.conditions.exists(c, c.type == 'Ready' && c.?message.orValue('').matches("(?i)node is shutting down"))))))
    - name: rebootPending
      expression: (dyn(object).?metadata.?annotations.orValue({})[?"weave.works/kured-reboot-in-progress"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?metadata.?annotations.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/reboot-needed"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?labels.orValue({})[?"flatcar-linux-update.v1.flatcar-linux.net/before-reboot"].optMap(v, [v]).orValue([]).exists(value, value == "true") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/state"].optMap(v, [v]).orValue([]).exists(value, value == "Working") || dyn(object).?metadata.?annotations.orValue({})[?"machineconfiguration.openshift.io/desiredConfig"].optMap(v, [v]).orValue([]).exists(value, (!(value.lowerAscii() in ["false", "unknown"]) && value != object.metadata.annotations[?'machineconfiguration.openshift.io/currentConfig'].orValue(value))) || dyn(object).?metadata.?labels.orValue({})[?"cloud.google.com/scheduled-maintenance-time"].optMap(v, [v]).orValue([]).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "weave.works/kured-node-reboot", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "UpdateInProgress", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "aws-node-termination-handler/rebalance-recommendation", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "DeletionCandidateOfClusterAutoscaler", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])) || dyn(object).?spec.?taints.orValue([]).map(t, t.key == "node.cluster.x-k8s.io/outdated-revision", t.?value.orValue("")).exists(value, !(value.lowerAscii() in ["false", "unknown"])))
    - name: noexecuteBeforeRebootExcused
      expression: (1 == 1 && "noexecute-before-reboot" in variables.allowed && variables.allowedNow)
    - name: noexecuteBeforeRebootLevel
      expression: '((variables.added.exists(key, !(key in [])) ? 1 : 0) == 1 && (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) > 0) ? [3, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || (variables.rebootsNow ? 2 : variables.rebootPending ? 1 : 0) == 1) ? 2 : 3, variables.noexecuteBeforeRebootExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "variables.noexecuteBeforeRebootLevel > 0 && (variables.noexecuteBeforeRebootExcused || variables.noexecuteBeforeRebootLevel >= variables.noexecuteTaintLevel) ? 0 : [variables.noexecuteTaintLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[noexecute-taint] " + "Taint " + string(variables.taints) + " on node " + string(variables.name) + " evicts every pod that does not tolerate it, ignoring PDBs. Do not power off the node until they stop. Next time, drain it: kubectl drain " + string(variables.name) + " --ignore-daemonsets"'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[noexecute-taint] A NoExecute taint evicts pods at once and ignores their PDBs. They hang if the node stops too soon."
      reason: Forbidden
  auditAnnotations:
    - key: noexecute-taint
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.noexecuteTaintLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.noexecuteTaintExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-noexecute-taint-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-noexecute-taint-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-grace-period-limits-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - daemonsets
          - deployments
          - replicasets
          - statefulsets
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - podtemplates
          - replicationcontrollers
      - apiGroups:
          - batch
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - cronjobs
          - jobs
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
          - statefulsets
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
          - sparkoperator.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - sparkapplications
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - virtualmachines
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
        resources:
          - virtualmachineinstances
      - apiGroups:
          - kafka.strimzi.io
        apiVersions:
          - "*"
        operations:
          - CREATE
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
          - UPDATE
        resources:
          - clusters
      - apiGroups:
          - rabbitmq.com
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - rabbitmqclusters
      - apiGroups:
          - example.com
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - workers
  matchConditions:
    - name: could-fire
      expression: "((request.resource.resource == \"pods\" ? (dyn(object).spec.terminationGracePeriodSeconds < 1 || dyn(object).spec.terminationGracePeriodSeconds > 3600) : [(request.resource.group in [\"\", \"apps\", \"batch\"] ? (request.kind.kind == \"Pod\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == \"CronJob\" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == \"PodTemplate\" ? dyn(object).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + \".\" + request.resource.group == \"rollouts.argoproj.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"clonesets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"statefulsets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"daemonsets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"broadcastjobs.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"deploymentconfigs.apps.openshift.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"scaledjobs.keda.sh\" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"sparkapplications.sparkoperator.k8s.io\" ? dyn(object).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"virtualmachines.kubevirt.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"virtualmachineinstances.kubevirt.io\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkas.kafka.strimzi.io\" ? dyn(object).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkanodepools.kafka.strimzi.io\" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkaconnects.kafka.strimzi.io\" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"clusters.postgresql.cnpg.io\" ? dyn(object).?spec.?stopDelay.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"rabbitmqclusters.rabbitmq.com\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"workers.example.com\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null))].exists(g, type(g) == int && (g < 1 || g > 3600))) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))"
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: grace
      expression: '(request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "CronJob" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "PodTemplate" ? dyn(object).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn(object).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn(object).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn(object).?spec.?stopDelay.orValue(null) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null))'
    - name: override1
      expression: (variables.ns != "" && variables.ns in ["rabbitmq"])
    - name: gracePeriodLimits_maxSecondsBy
      expression: "[0, variables.override1 ? 1 : 0].max()"
    - name: gracePeriodLimits_maxSecondsSettled
      expression: "[int(86400), int(604800)][variables.gracePeriodLimits_maxSecondsBy]"
    - name: gracePeriodLimits_warnAboveSecondsBy
      expression: "[0, variables.override1 ? 1 : 0].max()"
    - name: gracePeriodLimits_warnAboveSecondsSettled
      expression: "[int(3600), int(604800)][variables.gracePeriodLimits_warnAboveSecondsBy]"
    - name: long
      expression: variables.grace > variables.gracePeriodLimits_maxSecondsSettled || variables.grace > variables.gracePeriodLimits_warnAboveSecondsSettled
    - name: bound
      expression: "variables.grace > variables.gracePeriodLimits_maxSecondsSettled ? variables.gracePeriodLimits_maxSecondsSettled : variables.gracePeriodLimits_warnAboveSecondsSettled"
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: gracePeriodLimitsExcused
      expression: (1 == 1 && "grace-period-limits" in variables.allowed && variables.allowedNow)
    - name: gracePeriodLimitsLevel
      expression: '((variables.long || (variables.grace < 1 && !(variables.grace <= 0 && request.resource.resource + "." + request.resource.group in ["virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "clusters.postgresql.cnpg.io"]))) && (oldObject == null || (request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "CronJob" ? dyn(oldObject).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "PodTemplate" ? dyn(oldObject).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(oldObject).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn(oldObject).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn(oldObject).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn(oldObject).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn(oldObject).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn(oldObject).?spec.?stopDelay.orValue(null) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null)) != variables.grace)) ? [3, (dyn(object).?metadata.?ownerReferences.orValue([]).exists(o, dyn(o).?controller.orValue(false)) || 0 == 1 || request.resource.resource + "." + request.resource.group in ["clonesets.apps.kruise.io", "statefulsets.apps.kruise.io", "daemonsets.apps.kruise.io", "broadcastjobs.apps.kruise.io", "deploymentconfigs.apps.openshift.io", "scaledjobs.keda.sh", "sparkapplications.sparkoperator.k8s.io", "virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "kafkas.kafka.strimzi.io", "kafkanodepools.kafka.strimzi.io", "kafkaconnects.kafka.strimzi.io", "clusters.postgresql.cnpg.io", "rabbitmqclusters.rabbitmq.com"] || (variables.long ? variables.grace <= variables.gracePeriodLimits_maxSecondsSettled : !((request.resource.group == "apps" && request.kind.kind == "StatefulSet") || dyn(object).?spec.?strategy.?type.orValue("") == "Recreate" || (request.resource.group == "batch" && (dyn(object).?spec.?podReplacementPolicy.orValue((dyn(object).?spec.?podFailurePolicy.orValue(null) != null ? "Failed" : "")) == "Failed" || dyn(object).?spec.?jobTemplate.?spec.?podReplacementPolicy.orValue((dyn(object).?spec.?jobTemplate.?spec.?podFailurePolicy.orValue(null) != null ? "Failed" : "")) == "Failed")) || (request.kind.kind == "Pod" && "statefulset.kubernetes.io/pod-name" in dyn(object).?metadata.?labels.orValue({})) || (request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(object).?spec.?volumes.orValue([]) : request.kind.kind == "CronJob" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?volumes.orValue([]) : request.kind.kind == "PodTemplate" ? dyn(object).?template.?spec.?volumes.orValue([]) : dyn(object).?spec.?template.?spec.?volumes.orValue([])) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn([]) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : dyn(null)).exists(v, ["awsElasticBlockStore", "azureDisk", "cinder", "fc", "flocker", "gcePersistentDisk", "iscsi", "photonPersistentDisk", "portworxVolume", "rbd", "scaleIO", "storageos", "vsphereVolume"].exists(disk, disk in v && !v[disk].?readOnly.orValue(false))) || request.resource.resource + "." + request.resource.group in ["statefulsets.apps.kruise.io", "sparkapplications.sparkoperator.k8s.io", "virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "kafkas.kafka.strimzi.io", "kafkanodepools.kafka.strimzi.io", "kafkaconnects.kafka.strimzi.io", "clusters.postgresql.cnpg.io", "rabbitmqclusters.rabbitmq.com"] || dyn(object).?spec.?volumeClaimTemplates.orValue([]).exists(c, dyn(c).?spec.?accessModes.orValue([]).exists(m, m.startsWith("ReadWriteOnce")))))) ? 2 : 3, variables.gracePeriodLimitsExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.gracePeriodLimitsLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[grace-period-limits] " + string(request.kind.kind) + " " + string(variables.ns) + "/" + string(variables.name) + " has a grace period of " + string(variables.grace) + "s" + (variables.long ? ", above " + string(variables.bound) + "s. A pod that hangs blocks drains and rollouts for that long. Set the grace period to " + string(variables.bound) + " or less." : (variables.grace == 0 ? ", below the minimum of " + string(1) + "s. Every delete is a force delete. Set the grace period to " + string(1) + " or more." : ", below the minimum of " + string(1) + "s. Containers are killed before they can stop cleanly. Set the grace period to " + string(1) + " or more."))'
  validations:
    - expression: variables.level != 3
      messageExpression: 'variables.message + (1 == 0 ? "" : request.operation == "CREATE" ? " To go ahead anyway, add the annotation graceguard.dev/allow: grace-period-limits, and " + "a date" + " in graceguard.dev/allow-until" : " # Or, to go ahead anyway: kubectl " + (variables.ns == "" || request.kind.kind == "Namespace" ? "" : "-n " + string(variables.ns) + " ") + "annotate --overwrite " + request.resource.resource + (request.resource.group == "" ? "" : "." + string(request.resource.group)) + " " + string(variables.name) + " graceguard.dev/allow=" + (variables.allowedNow ? variables.allowed.filter(id, id != "grace-period-limits" && id.matches("^[a-z0-9-]+$")).map(id, id + ",").join() : "") + "grace-period-limits graceguard.dev/allow-until=" + "$(date -u +%F)")'
      message: "[grace-period-limits] A very long grace period blocks drains. A grace period of 0 makes every delete a force delete."
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-grace-period-limits-deny
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-grace-period-limits-deny
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-grace-period-limits-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - daemonsets
          - deployments
          - replicasets
          - statefulsets
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - podtemplates
          - replicationcontrollers
      - apiGroups:
          - batch
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - cronjobs
          - jobs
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
          - statefulsets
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
          - sparkoperator.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - sparkapplications
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - virtualmachines
      - apiGroups:
          - kubevirt.io
        apiVersions:
          - "*"
        operations:
          - CREATE
        resources:
          - virtualmachineinstances
      - apiGroups:
          - kafka.strimzi.io
        apiVersions:
          - "*"
        operations:
          - CREATE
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
          - UPDATE
        resources:
          - clusters
      - apiGroups:
          - rabbitmq.com
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - rabbitmqclusters
      - apiGroups:
          - example.com
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - workers
  matchConditions:
    - name: could-fire
      expression: "((request.resource.resource == \"pods\" ? (dyn(object).spec.terminationGracePeriodSeconds < 1 || dyn(object).spec.terminationGracePeriodSeconds > 3600) : [(request.resource.group in [\"\", \"apps\", \"batch\"] ? (request.kind.kind == \"Pod\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == \"CronJob\" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == \"PodTemplate\" ? dyn(object).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + \".\" + request.resource.group == \"rollouts.argoproj.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"clonesets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"statefulsets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"daemonsets.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"broadcastjobs.apps.kruise.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"deploymentconfigs.apps.openshift.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"scaledjobs.keda.sh\" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"sparkapplications.sparkoperator.k8s.io\" ? dyn(object).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"virtualmachines.kubevirt.io\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"virtualmachineinstances.kubevirt.io\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkas.kafka.strimzi.io\" ? dyn(object).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkanodepools.kafka.strimzi.io\" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"kafkaconnects.kafka.strimzi.io\" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"clusters.postgresql.cnpg.io\" ? dyn(object).?spec.?stopDelay.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"rabbitmqclusters.rabbitmq.com\" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + \".\" + request.resource.group == \"workers.example.com\" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null))].exists(g, type(g) == int && (g < 1 || g > 3600))) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))"
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: grace
      expression: '(request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "CronJob" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "PodTemplate" ? dyn(object).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn(object).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn(object).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn(object).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn(object).?spec.?stopDelay.orValue(null) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn(object).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null))'
    - name: override1
      expression: (variables.ns != "" && variables.ns in ["rabbitmq"])
    - name: gracePeriodLimits_maxSecondsBy
      expression: "[0, variables.override1 ? 1 : 0].max()"
    - name: gracePeriodLimits_maxSecondsSettled
      expression: "[int(86400), int(604800)][variables.gracePeriodLimits_maxSecondsBy]"
    - name: gracePeriodLimits_warnAboveSecondsBy
      expression: "[0, variables.override1 ? 1 : 0].max()"
    - name: gracePeriodLimits_warnAboveSecondsSettled
      expression: "[int(3600), int(604800)][variables.gracePeriodLimits_warnAboveSecondsBy]"
    - name: long
      expression: variables.grace > variables.gracePeriodLimits_maxSecondsSettled || variables.grace > variables.gracePeriodLimits_warnAboveSecondsSettled
    - name: bound
      expression: "variables.grace > variables.gracePeriodLimits_maxSecondsSettled ? variables.gracePeriodLimits_maxSecondsSettled : variables.gracePeriodLimits_warnAboveSecondsSettled"
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: gracePeriodLimitsExcused
      expression: (1 == 1 && "grace-period-limits" in variables.allowed && variables.allowedNow)
    - name: gracePeriodLimitsLevel
      expression: '((variables.long || (variables.grace < 1 && !(variables.grace <= 0 && request.resource.resource + "." + request.resource.group in ["virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "clusters.postgresql.cnpg.io"]))) && (oldObject == null || (request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "CronJob" ? dyn(oldObject).?spec.?jobTemplate.?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) : request.kind.kind == "PodTemplate" ? dyn(oldObject).?template.?spec.?terminationGracePeriodSeconds.orValue(30) : dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30)) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(oldObject).?spec.?jobTargetRef.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn(oldObject).?spec.?driver.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn(oldObject).?spec.?kafka.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn(oldObject).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn(oldObject).?spec.?template.?pod.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn(oldObject).?spec.?stopDelay.orValue(null) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn(oldObject).?spec.?terminationGracePeriodSeconds.orValue(null) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(null) : dyn(null)) != variables.grace)) ? [3, (dyn(object).?metadata.?ownerReferences.orValue([]).exists(o, dyn(o).?controller.orValue(false)) || 0 == 1 || request.resource.resource + "." + request.resource.group in ["clonesets.apps.kruise.io", "statefulsets.apps.kruise.io", "daemonsets.apps.kruise.io", "broadcastjobs.apps.kruise.io", "deploymentconfigs.apps.openshift.io", "scaledjobs.keda.sh", "sparkapplications.sparkoperator.k8s.io", "virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "kafkas.kafka.strimzi.io", "kafkanodepools.kafka.strimzi.io", "kafkaconnects.kafka.strimzi.io", "clusters.postgresql.cnpg.io", "rabbitmqclusters.rabbitmq.com"] || (variables.long ? variables.grace <= variables.gracePeriodLimits_maxSecondsSettled : !((request.resource.group == "apps" && request.kind.kind == "StatefulSet") || dyn(object).?spec.?strategy.?type.orValue("") == "Recreate" || (request.resource.group == "batch" && (dyn(object).?spec.?podReplacementPolicy.orValue((dyn(object).?spec.?podFailurePolicy.orValue(null) != null ? "Failed" : "")) == "Failed" || dyn(object).?spec.?jobTemplate.?spec.?podReplacementPolicy.orValue((dyn(object).?spec.?jobTemplate.?spec.?podFailurePolicy.orValue(null) != null ? "Failed" : "")) == "Failed")) || (request.kind.kind == "Pod" && "statefulset.kubernetes.io/pod-name" in dyn(object).?metadata.?labels.orValue({})) || (request.resource.group in ["", "apps", "batch"] ? (request.kind.kind == "Pod" ? dyn(object).?spec.?volumes.orValue([]) : request.kind.kind == "CronJob" ? dyn(object).?spec.?jobTemplate.?spec.?template.?spec.?volumes.orValue([]) : request.kind.kind == "PodTemplate" ? dyn(object).?template.?spec.?volumes.orValue([]) : dyn(object).?spec.?template.?spec.?volumes.orValue([])) : request.resource.resource + "." + request.resource.group == "rollouts.argoproj.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "clonesets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "statefulsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "daemonsets.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "broadcastjobs.apps.kruise.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "deploymentconfigs.apps.openshift.io" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "scaledjobs.keda.sh" ? dyn(object).?spec.?jobTargetRef.?template.?spec.?volumes.orValue([]) : request.resource.resource + "." + request.resource.group == "sparkapplications.sparkoperator.k8s.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "virtualmachines.kubevirt.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "virtualmachineinstances.kubevirt.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkas.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkanodepools.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "kafkaconnects.kafka.strimzi.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "clusters.postgresql.cnpg.io" ? dyn([]) : request.resource.resource + "." + request.resource.group == "rabbitmqclusters.rabbitmq.com" ? dyn([]) : request.resource.resource + "." + request.resource.group == "workers.example.com" ? dyn(object).?spec.?template.?spec.?volumes.orValue([]) : dyn(null)).exists(v, ["awsElasticBlockStore", "azureDisk", "cinder", "fc", "flocker", "gcePersistentDisk", "iscsi", "photonPersistentDisk", "portworxVolume", "rbd", "scaleIO", "storageos", "vsphereVolume"].exists(disk, disk in v && !v[disk].?readOnly.orValue(false))) || request.resource.resource + "." + request.resource.group in ["statefulsets.apps.kruise.io", "sparkapplications.sparkoperator.k8s.io", "virtualmachines.kubevirt.io", "virtualmachineinstances.kubevirt.io", "kafkas.kafka.strimzi.io", "kafkanodepools.kafka.strimzi.io", "kafkaconnects.kafka.strimzi.io", "clusters.postgresql.cnpg.io", "rabbitmqclusters.rabbitmq.com"] || dyn(object).?spec.?volumeClaimTemplates.orValue([]).exists(c, dyn(c).?spec.?accessModes.orValue([]).exists(m, m.startsWith("ReadWriteOnce")))))) ? 2 : 3, variables.gracePeriodLimitsExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.gracePeriodLimitsLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[grace-period-limits] " + string(request.kind.kind) + " " + string(variables.ns) + "/" + string(variables.name) + " has a grace period of " + string(variables.grace) + "s" + (variables.long ? ", above " + string(variables.bound) + "s. A pod that hangs blocks drains and rollouts for that long. Set the grace period to " + string(variables.bound) + " or less." : (variables.grace == 0 ? ", below the minimum of " + string(1) + "s. Every delete is a force delete. Set the grace period to " + string(1) + " or more." : ", below the minimum of " + string(1) + "s. Containers are killed before they can stop cleanly. Set the grace period to " + string(1) + " or more."))'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[grace-period-limits] A very long grace period blocks drains. A grace period of 0 makes every delete a force delete."
      reason: Forbidden
  auditAnnotations:
    - key: grace-period-limits
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.gracePeriodLimitsLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.gracePeriodLimitsExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-grace-period-limits-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-grace-period-limits-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-grace-period-missing-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - statefulsets
  matchConditions:
    - name: could-fire
      expression: "((dyn(object).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) == 30 && (dyn(object).?metadata.?annotations.orValue({})[?\"kubectl.kubernetes.io/last-applied-configuration\"].orValue(\"\").contains(\"\\\"template\\\"\") ? !dyn(object).?metadata.?annotations.orValue({})[?\"kubectl.kubernetes.io/last-applied-configuration\"].orValue(\"\").contains(\"terminationGracePeriodSeconds\") : (dyn(object).?metadata.?managedFields.orValue([]).exists(m, m.operation == \"Apply\" && size(dyn(m).?fieldsV1[?\"f:spec\"][?\"f:template\"][?\"f:spec\"].orValue({})) > 0) && !dyn(object).?metadata.?managedFields.orValue([]).exists(m, \"f:terminationGracePeriodSeconds\" in dyn(m).?fieldsV1[?\"f:spec\"][?\"f:template\"][?\"f:spec\"].orValue({}))))) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))"
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: gracePeriodMissingExcused
      expression: (1 == 1 && "grace-period-missing" in variables.allowed && variables.allowedNow)
    - name: gracePeriodMissingLevel
      expression: '(oldObject == null || !(dyn(oldObject).?spec.?template.?spec.?terminationGracePeriodSeconds.orValue(30) == 30 && (dyn(oldObject).?metadata.?annotations.orValue({})[?"kubectl.kubernetes.io/last-applied-configuration"].orValue("").contains("\"template\"") ? !dyn(oldObject).?metadata.?annotations.orValue({})[?"kubectl.kubernetes.io/last-applied-configuration"].orValue("").contains("terminationGracePeriodSeconds") : (dyn(oldObject).?metadata.?managedFields.orValue([]).exists(m, m.operation == "Apply" && size(dyn(m).?fieldsV1[?"f:spec"][?"f:template"][?"f:spec"].orValue({})) > 0) && !dyn(oldObject).?metadata.?managedFields.orValue([]).exists(m, "f:terminationGracePeriodSeconds" in dyn(m).?fieldsV1[?"f:spec"][?"f:template"][?"f:spec"].orValue({})))))) ? [2, (0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) ? 2 : 3, variables.gracePeriodMissingExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.gracePeriodMissingLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[grace-period-missing] " + "StatefulSet " + string(variables.ns) + "/" + string(variables.name) + " sets no grace period. Its pods are killed 30s after a delete, even if they have not finished their work. Set terminationGracePeriodSeconds to the time that a clean shutdown needs."'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[grace-period-missing] A StatefulSet that sets no grace period gives its pods only 30 seconds to stop."
      reason: Forbidden
  auditAnnotations:
    - key: grace-period-missing
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.gracePeriodMissingLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.gracePeriodMissingExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-grace-period-missing-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-grace-period-missing-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-scale-down-deletes-claims-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - statefulsets
  matchConditions:
    - name: could-fire
      expression: (dyn(object).?spec.?replicas.orValue(1) < dyn(oldObject).?spec.?replicas.orValue(1) && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: replicas
      expression: dyn(object).?spec.?replicas.orValue(1)
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: scaleDownDeletesClaimsExcused
      expression: (1 == 1 && "scale-down-deletes-claims" in variables.allowed && variables.allowedNow)
    - name: scaleDownDeletesClaimsLevel
      expression: '(dyn(object).?spec.?persistentVolumeClaimRetentionPolicy.?whenScaled.orValue("Retain") == "Delete" && size(dyn(object).?spec.?volumeClaimTemplates.orValue([])) > 0) ? [2, (0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) ? 2 : 3, variables.scaleDownDeletesClaimsExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.scaleDownDeletesClaimsLevel, variables.modeSettled].min()"
    - name: message
      expression: "\"[scale-down-deletes-claims] \" + \"Scaling StatefulSet \" + string(variables.ns) + \"/\" + string(variables.name) + \" to \" + string(variables.replicas) + \" deletes the removed pods' PVCs. To keep the data, run at once: kubectl -n \" + string(variables.ns) + \" patch sts \" + string(variables.name) + \" -p '{\\\"spec\\\":{\\\"persistentVolumeClaimRetentionPolicy\\\":{\\\"whenScaled\\\":\\\"Retain\\\"}}}'\""
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[scale-down-deletes-claims] Scaling down a StatefulSet with whenScaled: Delete deletes the PVCs of the removed pods."
      reason: Forbidden
  auditAnnotations:
    - key: scale-down-deletes-claims
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.scaleDownDeletesClaimsLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.scaleDownDeletesClaimsExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-scale-down-deletes-claims-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-scale-down-deletes-claims-warn
  validationActions:
    - Warn
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: graceguard-budget-blocks-drain-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - policy
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - poddisruptionbudgets
  matchConditions:
    - name: could-fire
      expression: ((string(dyn(object).?spec.?maxUnavailable.orValue("")) in ["0", "0%"] || string(dyn(object).?spec.?minAvailable.orValue("")) == "100%") && !request.userInfo.username.startsWith('system:node:') && !(request.userInfo.username in ['k3s-cloud-controller-manager', 'rke2-cloud-controller-manager', 'system:apiserver', 'system:cloud-controller-manager', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:serviceaccount:kube-system:attachdetach-controller', 'system:serviceaccount:kube-system:cloud-controller-manager', 'system:serviceaccount:kube-system:cloud-node-controller', 'system:serviceaccount:kube-system:cloud-provider', 'system:serviceaccount:kube-system:cronjob-controller', 'system:serviceaccount:kube-system:daemon-set-controller', 'system:serviceaccount:kube-system:deployment-controller', 'system:serviceaccount:kube-system:device-taint-eviction-controller', 'system:serviceaccount:kube-system:disruption-controller', 'system:serviceaccount:kube-system:ephemeral-volume-controller', 'system:serviceaccount:kube-system:expand-controller', 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:horizontal-pod-autoscaler', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kube-system:namespace-controller', 'system:serviceaccount:kube-system:node-controller', 'system:serviceaccount:kube-system:persistent-volume-binder', 'system:serviceaccount:kube-system:pod-garbage-collector', 'system:serviceaccount:kube-system:pv-protection-controller', 'system:serviceaccount:kube-system:pvc-protection-controller', 'system:serviceaccount:kube-system:replicaset-controller', 'system:serviceaccount:kube-system:replication-controller', 'system:serviceaccount:kube-system:resource-claim-controller', 'system:serviceaccount:kube-system:route-controller', 'system:serviceaccount:kube-system:service-controller', 'system:serviceaccount:kube-system:statefulset-controller', 'system:serviceaccount:kube-system:storage-version-migrator-controller', 'system:serviceaccount:kube-system:ttl-after-finished-controller', 'system:serviceaccount:kube-system:ttl-controller']))
  variables:
    - name: target
      expression: "object != null ? dyn(object) : dyn(oldObject)"
    - name: ns
      expression: dyn(request)[?"namespace"].orValue("")
    - name: name
      expression: dyn(variables.target).?metadata.?name.orValue(dyn(variables.target).?metadata.?generateName.orValue(""))
    - name: annotations
      expression: dyn(variables.target).?metadata.?annotations.orValue({})
    - name: allowed
      expression: string(variables.annotations[?"graceguard.dev/allow"].orValue("")).split(",").map(id, id.trim())
    - name: allowEnd
      expression: 'string(variables.annotations[?"graceguard.dev/allow-until"].value()).size() == 10 ? timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()) + "T00:00:00Z") + duration("24h") : timestamp(string(variables.annotations[?"graceguard.dev/allow-until"].value()))'
    - name: times
      expression: ([dyn(variables.target).?metadata.?creationTimestamp.orValue(null)] + dyn(variables.target).?metadata.?managedFields.orValue([]).map(m, dyn(m).?time.orValue(null))).filter(t, t != null)
    - name: allowedNow
      expression: 'variables.annotations[?"graceguard.dev/allow-until"].hasValue() ? (string(variables.annotations[?"graceguard.dev/allow-until"].value()).matches("^(\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|\\d{4}-(0[13-9]|1[0-2])-(29|30)|\\d{4}-(0[13578]|1[02])-31|\\d\\d([02468][048]|[13579][26])-02-29)([Tt]([01]\\d|2[0-4]):[0-5]\\d(:[0-5]\\d(\\.\\d+)?)?([Zz]|[+-]\\d\\d:\\d\\d))?$") && !variables.times.exists(t, timestamp(t) >= variables.allowEnd)) : true'
    - name: budgetBlocksDrainExcused
      expression: (1 == 1 && "budget-blocks-drain" in variables.allowed && variables.allowedNow)
    - name: budgetBlocksDrainLevel
      expression: '(dyn(object).?spec.?selector.orValue(null) != null && !has(object.metadata.ownerReferences) && (oldObject == null || !(dyn(object).?spec.?minAvailable.orValue(null) == dyn(oldObject).?spec.?minAvailable.orValue(null) && dyn(object).?spec.?maxUnavailable.orValue(null) == dyn(oldObject).?spec.?maxUnavailable.orValue(null) && dyn(object).?spec.?selector.orValue(null) == dyn(oldObject).?spec.?selector.orValue(null)))) ? [2, ((0 == 0 && (request.userInfo.username in ["aksService", "hcpService", "cluster-autoscaler", "system:addon-manager", "system:cluster-autoscaler", "system:gcp-controller-manager", "system:k3s-controller", "system:k3s-supervisor", "system:maintenance-controller", "system:rke2-controller", "system:rke2-supervisor", "terraform"] || request.userInfo.username.matches("(?s)^(system:serviceaccount:.*|eks:.*|system:gke-.*|system:vpa-.*|.*@container-engine-robot\\.iam\\.gserviceaccount\\.com)$"))) || true) ? 2 : 3, variables.budgetBlocksDrainExcused ? 1 : 3].min() : 0'
    - name: override0
      expression: (variables.ns != "" && variables.ns.matches("(?s)^(preview-.*)$"))
    - name: modeBy
      expression: "[0, variables.override0 ? 1 : 0].max()"
    - name: modeSettled
      expression: "[int(3), int(2)][variables.modeBy]"
    - name: level
      expression: "[variables.budgetBlocksDrainLevel, variables.modeSettled].min()"
    - name: message
      expression: '"[budget-blocks-drain] " + "PDB " + string(variables.ns) + "/" + string(variables.name) + " never allows an eviction. Node drains will hang on its pods. Set maxUnavailable: 1 in the PDB."'
  validations:
    - expression: variables.level != 2
      messageExpression: variables.message
      message: "[budget-blocks-drain] A PDB that can never allow an eviction makes every drain of its pods hang."
      reason: Forbidden
  auditAnnotations:
    - key: budget-blocks-drain
      valueExpression: 'variables.level > 0 ? string(["off", "audit", "warn", "deny"][variables.level] + ": " + variables.message + "\nunder enforce: " + ["off", "audit", "warn", "deny"][variables.budgetBlocksDrainLevel] + (dyn(request).?dryRun.orValue(false) == true ? "\ndry run" : "") + (variables.budgetBlocksDrainExcused ? "\nbreak glass: " + string(variables.annotations[?"graceguard.dev/allow-reason"].orValue("")).trim() : "")) : ""'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: graceguard-budget-blocks-drain-warn
  labels:
    app.kubernetes.io/name: graceguard
    app.kubernetes.io/component: admission-policy
spec:
  policyName: graceguard-budget-blocks-drain-warn
  validationActions:
    - Warn
