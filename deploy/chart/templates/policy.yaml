{{- include "graceguard.defaults" . -}}
{{- if and .Values.existingPolicyConfigMap .Values.policy }}
{{- fail "set policy or existingPolicyConfigMap, not both" }}
{{- end }}
{{- if eq .Values.existingPolicyConfigMap "graceguard-history" }}
{{- fail "the webhook writes its history to graceguard-history: give your policy's ConfigMap another name" }}
{{- end }}
{{- if not .Values.existingPolicyConfigMap }}
{{- $policy := merge (dict "apiVersion" "graceguard.dev/v1" "kind" "Policy") (deepCopy .Values.policy) }}
{{- $watchdog := $policy.watchdog | default dict }}
{{- if .Values.watchdog.removal }}
  {{- $resolve := $watchdog.resolve | default dict }}
  {{- if not (hasKey $resolve "enabled") }}{{ $_ := set $watchdog "resolve" (set $resolve "enabled" true) }}{{ end }}
{{- else if and .Values.watchdog.enabled (ne .Values.mode "audit") }}
  {{- if include "graceguard.removes" (set (deepCopy $policy) "mode" (.Values.mode | default $policy.mode)) }}
    {{- fail "the policy enables watchdog.resolve, which needs RBAC to delete pods: set watchdog.removal=true. That also turns removal on everywhere. To remove pods only where an override allows it, set policy.watchdog.resolve.enabled to false" }}
  {{- end }}
{{- end }}
{{- if .Values.watchdog.notifySecret.name }}
  {{- $_ := set $watchdog "notify" (merge ($watchdog.notify | default dict) (dict "urlFromEnv" "GRACEGUARD_NOTIFY_URL")) }}
{{- end }}
{{- with $watchdog }}{{ $_ := set $policy "watchdog" . }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-policy") | nindent 2 }}
data:
  policy.yaml: |
    {{- toYaml $policy | nindent 4 }}
{{- end }}
