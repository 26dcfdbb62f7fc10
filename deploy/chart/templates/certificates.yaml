{{- include "graceguard.defaults" . -}}
{{- $tls := .Values.tls }}
{{- /* The annotations with which cert-manager and OpenShift are asked for a caBundle. */}}
{{- $injected := $tls.caInjected }}
{{- range $key, $value := .Values.webhook.annotations }}
{{- if and (regexMatch "/inject-(ca-from|ca-from-secret|apiserver-ca|cabundle)$" $key) $value (ne $value "false") }}{{ $injected = true }}{{ end }}
{{- end }}
{{- if and (ne $tls.source "existing") (or $tls.secretName $tls.caBundle) }}
{{- fail "tls.secretName and tls.caBundle need tls.source=existing" }}
{{- end }}
{{- if and (ne $tls.source "cert-manager") $tls.issuerRef }}
{{- fail "tls.issuerRef needs tls.source=cert-manager" }}
{{- end }}
{{- if eq $tls.source "self-managed" }}
# serve fills it in. It is made here so that serve needs no RBAC to create Secrets, and uninstall removes it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-tls") | nindent 2 }}
type: Opaque
{{- else if eq $tls.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "graceguard.metadata" (list . "graceguard") | nindent 2 }}
spec:
  secretName: graceguard-serving
  dnsNames: [graceguard.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{ $tls.issuerRef | default (dict "kind" "Issuer" "name" "graceguard-ca") | toJson }}
{{- if not $tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
# A CA of its own keeps the caBundle the same when the leaf is renewed. It keeps its key, and is renewed so early that
# every leaf is replaced, and the new CA injected with it, long before the old one expires.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: graceguard CA
  secretName: graceguard-ca
  duration: 43800h0m0s
  renewBefore: 8760h0m0s
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: graceguard-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "graceguard.metadata" (list . "graceguard-ca") | nindent 2 }}
spec:
  ca: {secretName: graceguard-ca}
{{- end }}
{{- else if not $tls.secretName }}
{{- fail "tls.source=existing needs tls.secretName" }}
{{- else if not (or (contains "BEGIN CERTIFICATE" $tls.caBundle) (and (not $tls.caBundle) $injected)) }}
{{- fail "tls.source=existing needs the CA in PEM: --set-file tls.caBundle=ca.crt. If something else writes the caBundle, set tls.caInjected=true" }}
{{- else if contains "PRIVATE KEY" $tls.caBundle }}
{{- fail "tls.caBundle contains a private key: give only the CA's certificate" }}
{{- end }}
