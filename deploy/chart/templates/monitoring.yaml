{{- include "graceguard.defaults" . -}}
{{- $monitoring := .Values.monitoring }}
{{- $labels := merge (include "graceguard.labels" . | fromYaml) $monitoring.labels }}
{{- $metadata := dict "name" "graceguard" "namespace" .Release.Namespace "labels" $labels }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "graceguard.selector" "metrics" | nindent 6 }}
  endpoints:
    - port: webhook
    {{- if .Values.watchdog.enabled }}
    # Its namespace label is the stuck pod's, and must not be replaced by our own.
    - port: watchdog
      honorLabels: true
    {{- end }}
{{- end }}
{{- if $monitoring.alerts }}
{{- $alerts := .Files.Get "files/alerts.yaml" | replace "runbook_url: docs/" (printf "runbook_url: %s/" (trimSuffix "/" $monitoring.docsUrl)) | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    {{- range $alerts.groups }}
    {{- if or $.Values.watchdog.enabled (ne .name "graceguard-watchdog") }}
    {{- list . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "name" "graceguard-dashboard" "labels" (dict "grafana_dashboard" "1")) $metadata | toYaml | nindent 2 }}
data:
  graceguard.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
