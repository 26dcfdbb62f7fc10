{{- include "graceguard.defaults" . -}}
{{- /* files/webhooks.yaml is what `graceguard webhook-config` prints. Only where to call, whom to trust, and the policy's own kinds and rules are set here. */}}
{{- /* Without this annotation AKS edits the selectors, and Helm 4 then refuses every upgrade as a conflict. */}}
{{- $annotations := merge (deepCopy .Values.webhook.annotations) (dict "admissions.enforcer/disabled" "true") }}
{{- if eq .Values.tls.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/graceguard" .Release.Namespace) }}
{{- end }}
{{- $kinds := .Values.webhook.workloads }}
{{- range .Values.policy.workloads }}{{ if or .podTemplate .gracePeriod }}{{ $kinds = append $kinds (printf "%s.%s" .resource .group) }}{{ end }}{{ end }}
{{- $printed := .Files.Get "files/webhooks.yaml" | fromYaml }}
{{- $custom := list }}
{{- range concat (.Values.policy.customRules | default list) .Values.webhook.customRules }}
{{- range .matchConstraints.resourceRules }}{{ $custom = append $custom (omit . "resourceNames") | uniq }}{{ end }}
{{- end }}
{{- range $printed.items }}
{{- $_ := set .metadata "labels" (include "graceguard.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" $annotations }}
{{- range $webhook := .webhooks }}
{{- $_ := set .clientConfig.service "namespace" $.Release.Namespace }}
{{- $_ := set .clientConfig.service "port" $.Values.webhook.servicePort }}
{{- with $.Values.tls.caBundle }}{{ $_ := set $webhook.clientConfig "caBundle" (b64enc .) }}{{ end }}
{{- $_ := set (first .namespaceSelector.matchExpressions) "values" (prepend $.Values.webhook.skipNamespaces $.Release.Namespace | uniq) }}
{{- if eq .name "validate.graceguard.dev" }}
{{- /* Any listed kind may own a PVC, so its deletes are sent even if it has no pod template to judge. */}}
{{- $owners := $kinds }}
{{- range $.Values.policy.workloads }}{{ $owners = append $owners (printf "%s.%s" .resource .group) }}{{ end }}
{{- range uniq $owners }}
{{- $operations := ternary (list "CREATE" "DELETE" "UPDATE") (list "DELETE") (has . $kinds) }}
{{- $parts := splitn "." 2 . }}
{{- $_ := set $webhook "rules" (append $webhook.rules (dict "apiGroups" (list $parts._1) "apiVersions" (list "*") "operations" $operations "resources" (list $parts._0))) }}
{{- end }}
{{- if $custom }}
{{- $routes := list }}
{{- range $custom }}{{ $routes = append $routes (pick . "apiGroups" "operations" "resources") }}{{ end }}
{{- range .matchConditions }}
{{- if eq .name "a-rule-could-fire" }}{{ $_ := set . "expression" (printf "%s%s(%s)" (toJson $routes) $printed.custom.anyRule .expression) }}{{ end }}
{{- end }}
{{- $_ := set . "matchConditions" (append .matchConditions $printed.custom.notExempt) }}
{{- $_ := set . "rules" (concat .rules $custom) }}
{{- end }}
{{- end }}
{{- end }}
{{- if eq .kind "ValidatingWebhookConfiguration" }}
{{- $_ := set . "webhooks" (concat .webhooks (include "graceguard.protectionWebhooks" (list $ (last .webhooks)) | fromYaml).webhooks) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
