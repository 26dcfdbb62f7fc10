{{- include "graceguard.defaults" . -}}
{{- /* The reads that the lookups of custom rules need. The plural is derived as in src/rules/custom/lookups.ts. */}}
{{- $rules := list }}
{{- range concat (.Values.policy.customRules | default list) .Values.webhook.customRules }}
{{- range $name, $read := .lookups }}
{{- $group := regexReplaceAll "/?[^/]*$" .apiVersion "" }}
{{- $stem := regexReplaceAll "([^aeou])y$" (regexReplaceAll "(s|x|ch)$" (lower .kind) "${1}e") "${1}ie" }}
{{- $resource := .resource | default (ternary "endpoints" (printf "%ss" $stem) (eq .kind "Endpoints")) }}
{{- if and (eq $group "") (eq $resource "secrets") }}
{{- fail (printf "lookups.%s may not read Secrets, since a message could show their data" $name) }}
{{- end }}
{{- $verb := ternary "list" "get" (empty (or .name .nameExpression)) }}
{{- $rule := dict "apiGroups" (list $group) "resources" (list $resource) "verbs" (list $verb) }}
{{- with .name }}{{ $_ := set $rule "resourceNames" (list .) }}{{ end }}
{{- $rules = append $rules $rule | uniq }}
{{- end }}
{{- end }}
{{- if $rules }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: graceguard-lookups
  labels:
    {{- include "graceguard.labels" . | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: graceguard-lookups
  labels:
    {{- include "graceguard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: graceguard-lookups}
subjects:
  - {kind: ServiceAccount, name: graceguard, namespace: {{ quote .Release.Namespace }}}
{{- end }}
