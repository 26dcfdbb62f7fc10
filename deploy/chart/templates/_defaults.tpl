{{/*
`helm upgrade --reuse-values` replaces values.yaml with the values of the installed release, which lack every newer key.
So each template first fills in what is missing from files/defaults.yaml, a generated copy: Helm hides values.yaml from .Files.
*/}}
{{- define "graceguard.defaults" -}}
{{- $defaults := .Files.Get "files/defaults.yaml" | fromYaml }}
{{- /* Helm drops a key that is set to null. Every release has had these keys, so a missing one was removed on purpose. */}}
{{- $defaults = set (omit $defaults "nodeSelector" "podSecurityContext") "priorityClassName" "" }}
{{- $removable := dict "webhook" (list "replicas" "resources") "watchdog" (list "replicas" "resources") }}
{{- /* The agent came later. Values that have its plain keys are from a release that had it. */}}
{{- $agent := .Values.agent | default dict }}
{{- if and (hasKey $agent "ptrace") (hasKey $agent "env") }}{{ $_ := set $removable "agent" (list "nodeSelector" "resources") }}{{ end }}
{{- range $section, $keys := $removable }}
  {{- range $keys }}{{ $_ := unset (index $defaults $section) . }}{{ end }}
{{- end }}
{{- include "graceguard.fillIn" (list .Values $defaults) -}}
{{- end }}

{{/* Takes a section of the values, and its defaults. */}}
{{- define "graceguard.fillIn" -}}
{{- $values := first . }}
{{- range $key, $default := last . }}
  {{- if kindIs "invalid" (index $values $key) }}{{ $_ := set $values $key $default }}
  {{- else if kindIs "map" $default }}{{ include "graceguard.fillIn" (list (index $values $key) $default) }}
  {{- end }}
{{- end }}
{{- end }}
