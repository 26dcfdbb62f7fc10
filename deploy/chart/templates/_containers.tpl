{{- define "graceguard.webhookContainer" -}}
{{- $selfManaged := eq .Values.tls.source "self-managed" -}}
name: webhook
{{ include "graceguard.container" (list . .Values.webhook) }}
args:
  - serve
  - --port={{ .Values.webhook.port }}
  - --metrics-port={{ .Values.webhook.metricsPort }}
  - --shutdown-delay=5s
  {{- include "graceguard.sharedArgs" . | nindent 2 }}
  {{- if .Values.webhook.history }}
  - --history-namespace={{ .Release.Namespace }}
  {{- end }}
  {{- if $selfManaged }}
  - --tls-secret=graceguard-tls
  - --tls-overlap={{ .Values.tls.overlap }}
  - --service={{ .Release.Namespace }}/graceguard
  {{- else }}
  - --tls-cert=/etc/graceguard/tls/tls.crt
  - --tls-key=/etc/graceguard/tls/tls.key
  {{- end }}
ports:
  - {name: https, containerPort: {{ .Values.webhook.port }}}
  - {name: metrics, containerPort: {{ .Values.webhook.metricsPort }}}
{{ include "graceguard.probes" "metrics" }}
volumeMounts:
  - {name: policy, mountPath: /etc/graceguard/policy, readOnly: true}
  {{- if not $selfManaged }}
  - {name: tls, mountPath: /etc/graceguard/tls, readOnly: true}
  {{- end }}
{{- end }}

{{- define "graceguard.watchdogContainer" -}}
{{- $watchdog := .Values.watchdog -}}
name: watchdog
{{ include "graceguard.container" (list . $watchdog) }}
{{- if $watchdog.separate }}
{{ include "graceguard.probes" "watchdog" }}
{{- else }}
{{- /* A pod is ready only while all its containers run, so this one has no probes and restarts the watchdog itself. */}}
command:
  - /bin/sh
  - -c
  - |
    trap 'kill $! 2>/dev/null; wait; exit 0' TERM INT
    while :; do
      graceguard "$@" &
      wait $!
      echo "the watchdog exited with $?, and starts again in 10s" >&2
      sleep 10 &
      wait $!
    done
  - keep-running
{{- end }}
args:
  - watchdog
  - --namespace={{ .Release.Namespace }}
  - --metrics-port={{ $watchdog.metricsPort }}
  - --api-qps={{ $watchdog.apiQps }}
  {{- include "graceguard.sharedArgs" . | nindent 2 }}
  {{- if $watchdog.probeAdmission }}
  - --probe-admission
  {{- end }}
  {{- with (include "graceguard.customResources" . | fromYaml).names }}
  - --read-custom-resources={{ join "," . }}
  {{- end }}
env:
  - {name: NODE_OPTIONS, value: "--max-old-space-size={{ $watchdog.heapMiB }}"}
  {{- if $watchdog.notifySecret.name }}
  {{- /* Optional, since a missing Secret would otherwise keep the whole pod from starting. */}}
  - name: GRACEGUARD_NOTIFY_URL
    valueFrom:
      secretKeyRef: {name: {{ quote $watchdog.notifySecret.name }}, key: {{ quote $watchdog.notifySecret.key }}, optional: true}
  {{- end }}
  {{- with $watchdog.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
ports:
  - {name: watchdog, containerPort: {{ $watchdog.metricsPort }}}
volumeMounts:
  - {name: policy, mountPath: /etc/graceguard/policy, readOnly: true}
{{- end }}
