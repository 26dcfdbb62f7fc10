{{/* A cluster has one graceguard, so names are fixed. Two renders must never differ, or Argo CD sees drift. */}}

{{- define "graceguard.labels" -}}
app.kubernetes.io/name: graceguard
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "graceguard.selector" -}}
app.kubernetes.io/name: graceguard
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and a name. */}}
{{- define "graceguard.metadata" -}}
{{- $root := first . -}}
name: {{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "graceguard.labels" $root | nindent 2 }}
{{- end }}

{{/* Each Deployment by its component: its name, which is also its account's, and the features that it needs rights for. */}}
{{- define "graceguard.components" -}}
{{- $watchdog := .Values.watchdog }}
{{- $own := list "webhook" }}
{{- $its := list }}
{{- if eq .Values.tls.source "self-managed" }}{{ $own = append $own "certificates" }}{{ end }}
{{- if .Values.webhook.history }}{{ $own = append $own "history" }}{{ end }}
{{- if .Values.agent.enabled }}{{ $own = append $own "reports" }}{{ end }}
{{- if .Values.readCustomResources }}{{ $own = append $own "controllers" }}{{ end }}
{{- if $watchdog.enabled }}
  {{- $its = list "watchdog" "graph" }}
  {{- if .Values.agent.enabled }}{{ $its = append $its "reports" }}{{ end }}
  {{- if .Values.readCustomResources }}{{ $its = append $its "controllers" }}{{ end }}
  {{- if $watchdog.removal }}{{ $its = append $its "removal" }}{{ end }}
  {{- if $watchdog.probeAdmission }}{{ $its = append $its "probe" }}{{ end }}
{{- end }}
{{- if and $its $watchdog.separate }}
webhook: {name: graceguard, replicas: {{ .Values.webhook.replicas }}, features: {{ toJson $own }}}
watchdog: {name: graceguard-watchdog, replicas: {{ $watchdog.replicas }}, features: {{ toJson $its }}}
{{- else }}
webhook: {name: graceguard, replicas: {{ .Values.webhook.replicas }}, features: {{ toJson (concat $own $its) }}}
{{- end }}
{{- end }}

{{/* readCustomResources in one form: `names`, each as resource.group. */}}
{{- define "graceguard.customResources" -}}
{{- $names := list }}
{{- range $entry := .Values.readCustomResources }}
  {{- if kindIs "string" $entry }}{{ $names = append $names $entry }}
  {{- else }}
    {{- range $group := $entry.apiGroups | default (list $entry.group) }}
      {{- range $entry.resources | default (list $entry.resource) }}{{ $names = append $names (printf "%s.%s" . $group) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end -}}
names: {{ uniq $names | toJson }}
{{- end }}

{{/* Takes the root and a container's values. */}}
{{- define "graceguard.container" -}}
{{- $root := first . -}}
{{- with $root.Values.image -}}
image: "{{ .repository }}:{{ .tag | default $root.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
resources:
  {{- toYaml (last .).resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "graceguard.sharedArgs" -}}
- --policy=/etc/graceguard/policy
- --log-level={{ .Values.logLevel }}
{{- with .Values.mode }}
- --mode={{ . }}
{{- end }}
{{- end }}

{{/* Takes the name of a port. */}}
{{- define "graceguard.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 2
  failureThreshold: 60
readinessProbe:
  httpGet: {path: /readyz, port: {{ . }}}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: {{ . }}}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}
