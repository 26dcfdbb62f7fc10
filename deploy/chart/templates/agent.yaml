{{- include "graceguard.defaults" . -}}
{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- /* A name of its own keeps its pods out of the metrics Service and the NetworkPolicy. */}}
{{- $selector := dict "app.kubernetes.io/name" "graceguard-agent" "app.kubernetes.io/component" "agent" }}
{{- $labels := include "graceguard.labels" . | fromYaml }}
{{- $allow := dict "graceguard.dev/allow" "grace-period-limits" }}
{{- $metadata := dict "name" "graceguard-agent" "labels" $labels }}
{{- /* A template, not a file in crds/, so that an upgrade brings it and an uninstall takes it. */}}
{{- $crd := .Files.Get "files/node-report.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" $labels }}
---
{{ toYaml $crd }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [graceguard.dev], apiVersions: ["*"], resources: [nodereports], operations: [CREATE, UPDATE]}
  matchConditions:
    # The garbage collector must be able to change a report's owners and finalizers.
    - name: changes-the-report
      expression: oldObject == null || object.?status != oldObject.?status
  validations:
    - expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:graceguard-agent'
      message: only graceguard's agent may write a NodeReport
      reason: Forbidden
    - expression: object.metadata.name == request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
      message: an agent may write only the report of the node that it runs on
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: graceguard-agent
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- (.Files.Get "files/rights.yaml" | fromYaml).agent.cluster | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: graceguard-agent}
subjects:
  - {kind: ServiceAccount, name: graceguard-agent, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-agent") | nindent 2 }}
  annotations: {{ toJson $allow }}
spec:
  updateStrategy:
    # Nodes that are down count as unavailable, and must not stall a rollout.
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) $allow .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: graceguard-agent
      # It has nothing to save, and two copies do no harm. With no grace it is never Terminating, even on a dead node.
      terminationGracePeriodSeconds: 0
      enableServiceLinks: false
      hostPID: true
      # So that it starts and stops while the network plugin is broken. It listens on no port.
      hostNetwork: true
      tolerations: [{operator: Exists}]
      {{- with $agent.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- if $agent.ptrace }}
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
        # The default profile allows ptrace reads only of processes that have the same one.
        appArmorProfile: {type: Unconfined}
        {{- else }}
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
        {{- end }}
      containers:
        - name: agent
          {{- $container := include "graceguard.container" (list . $agent) | fromYaml }}
          {{- if $agent.ptrace }}{{ $_ := set $container.securityContext.capabilities "add" (list "SYS_PTRACE" "DAC_READ_SEARCH") }}{{ end }}
          {{- toYaml $container | nindent 10 }}
          args: [agent, --node=$(NODE_NAME), --log-level={{ .Values.logLevel }}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_OPTIONS, value: --max-semi-space-size=1}
            {{- with $agent.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-names, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # Only listed: its folders' names say which pod a ghost was.
        - {name: pod-names, hostPath: {path: /var/log/pods}}
{{- end }}
