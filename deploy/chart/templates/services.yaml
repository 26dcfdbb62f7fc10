{{- include "graceguard.defaults" . -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "graceguard.metadata" (list . "graceguard") | nindent 2 }}
spec:
  selector:
    {{- include "graceguard.selector" "webhook" | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.webhook.servicePort }}, targetPort: https}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: graceguard
  ports:
    - {name: webhook, port: {{ .Values.webhook.metricsPort }}, targetPort: metrics}
    {{- if .Values.watchdog.enabled }}
    - {name: watchdog, port: {{ .Values.watchdog.metricsPort }}, targetPort: watchdog}
    {{- end }}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "graceguard.metadata" (list $ "graceguard") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: graceguard
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $.Values.webhook.port }}}]
      {{- with .webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ $.Values.webhook.metricsPort }}}, {port: {{ $.Values.watchdog.metricsPort }}}]
      {{- with .metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
