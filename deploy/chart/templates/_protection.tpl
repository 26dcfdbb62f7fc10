{{/*
The further webhooks for the policy's `protect`, as src/admission/protection-webhooks.ts makes them.
Takes the root and the webhook for the label, which each is a copy of.
*/}}
{{- define "graceguard.protectionWebhooks" -}}
{{- $root := first . }}
{{- $byLabel := last . }}
{{- $entries := concat ($root.Values.policy.protect | default list) $root.Values.webhook.protect }}
{{- $places := list }}
{{- range $entries }}
  {{- $kinds := list }}
  {{- range without (.match.kinds | default (list "*")) "Namespace" "CustomResourceDefinition" "PersistentVolumeClaim" "PersistentVolume" "StatefulSet" }}
    {{- $kinds = append $kinds (splitList "." . | first) }}
  {{- end }}
  {{- if $kinds }}
    {{- $places = append $places (printf "(%s)/(%s)" (.match.namespaces | default (list "*") | join "|") (join "|" $kinds) | replace "*" ".*") }}
  {{- end }}
{{- end }}
{{- $webhooks := list }}
{{- if $places }}
  {{- $expression := printf "(request.?namespace.orValue('') + '/' + request.kind.kind).matches('^(%s)$')" (join "|" $places) }}
  {{- $byPolicy := deepCopy $byLabel }}
  {{- $_ := set $byPolicy "name" "protect-policy.graceguard.dev" }}
  {{- $_ := set $byPolicy "objectSelector" (dict "matchExpressions" (list (dict "key" "graceguard.dev/protect" "operator" "NotIn" "values" (list "true")))) }}
  {{- $_ := set (first $byPolicy.rules) "operations" (list "DELETE") }}
  {{- $_ := set $byPolicy "matchConditions" (append (initial $byPolicy.matchConditions) (dict "name" "in-protect" "expression" $expression)) }}
  {{- $webhooks = append $webhooks $byPolicy }}
{{- end }}
{{- if $entries }}
  {{- $own := omit (deepCopy $byLabel) "objectSelector" }}
  {{- $_ := set $own "name" "protect-self.graceguard.dev" }}
  {{- $_ := set $own "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" $root.Release.Namespace)) }}
  {{- $_ := set $own "rules" (list (dict "apiGroups" (list "") "apiVersions" (list "v1") "operations" (list "DELETE") "resources" (list "namespaces"))) }}
  {{- $_ := set $own "matchConditions" (list (first $own.matchConditions)) }}
  {{- $webhooks = append $webhooks $own }}
{{- end -}}
webhooks: {{ toJson $webhooks }}
{{- end }}
