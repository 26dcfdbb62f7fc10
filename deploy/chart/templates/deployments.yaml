{{- include "graceguard.defaults" . -}}
{{- range $component, $it := include "graceguard.components" . | fromYaml }}
{{- $isWebhook := eq $component "webhook" }}
{{- $selector := include "graceguard.selector" $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "graceguard.metadata" (list $ $it.name) | nindent 2 }}
spec:
  replicas: {{ $it.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml $selector) (include "graceguard.labels" $ | fromYaml) $.Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict) $.Values.podAnnotations (dict "kubectl.kubernetes.io/default-container" $component) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $it.name }}
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      {{- if and $isWebhook $.Values.webhook.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      topologySpreadConstraints:
        {{- with $.Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        {{- if $isWebhook }}
        - {{ include "graceguard.webhookContainer" $ | indent 10 | trim }}
        {{- end }}
        {{- if has "watchdog" $it.features }}
        - {{ include "graceguard.watchdogContainer" $ | indent 10 | trim }}
        {{- end }}
      volumes:
        - name: policy
          configMap: {name: {{ $.Values.existingPolicyConfigMap | default "graceguard-policy" | quote }}}
        {{- if and $isWebhook (ne $.Values.tls.source "self-managed") }}
        - name: tls
          secret: {secretName: {{ ternary $.Values.tls.secretName "graceguard-serving" (eq $.Values.tls.source "existing") | quote }}}
        {{- end }}
---
# It allows one eviction at any replica count, and of any unready pod, so it never holds up a drain.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "graceguard.metadata" (list $ $it.name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
{{- if hasPrefix "system-" .Values.priorityClassName }}
---
# GKE admits pods of a system priority outside kube-system only under a quota that names it.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-priority") | nindent 2 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
