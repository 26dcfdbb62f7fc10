{{- include "graceguard.defaults" . -}}
{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}
{{- range $it := include "graceguard.components" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "graceguard.metadata" (list $ $it.name) | nindent 2 }}
{{- range $scope, $namespace := dict "cluster" "" "own" $.Release.Namespace "kube-node-lease" "kube-node-lease" }}
{{- $rules := list }}
{{- range $it.features }}{{ $rules = concat $rules (dig . $scope list $rights) | uniq }}{{ end }}
{{- if not $namespace }}
{{- range (include "graceguard.customResources" $ | fromYaml).names }}
{{- $parts := splitn "." 2 . }}
{{- $rules = append $rules (dict "apiGroups" (list $parts._1) "resources" (list $parts._0) "verbs" (list "get" "list" "watch")) }}
{{- end }}
{{- end }}
{{- if $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $it.name "labels" (include "graceguard.labels" $ | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $it.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $it.name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
