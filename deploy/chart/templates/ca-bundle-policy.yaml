{{- include "graceguard.defaults" . -}}
{{- /* With no cluster, as in `helm template`, Helm lists no kinds at all. Only a list that has kinds can lack this one. */}}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- $listsKinds := .Capabilities.APIVersions.Has (printf "%s/ValidatingWebhookConfiguration" $api) }}
{{- $served := or (not $listsKinds) (.Capabilities.APIVersions.Has (printf "%s/ValidatingAdmissionPolicy" $api)) }}
{{- if and $served (eq .Values.tls.source "self-managed") }}
{{- $metadata := dict "name" "graceguard-ca-bundle" "labels" (include "graceguard.labels" . | fromYaml) }}
# RBAC cannot limit a patch to one field. Without this policy, the webhook's pod could have any request sent to itself.
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # It judges only the webhook's ServiceAccount, so it cannot block Helm or an administrator.
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        resourceNames: [graceguard]
        operations: [UPDATE]
  matchConditions:
    - name: is-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:graceguard'
  variables:
    - {name: before, expression: "dyn(oldObject).?webhooks.orValue([])"}
    - {name: after, expression: "dyn(object).?webhooks.orValue([])"}
  validations:
    # It compares every key, so it also covers the fields that a later Kubernetes adds.
    - expression: >-
        size(variables.after) == size(variables.before) &&
        variables.after.all(after, variables.before.exists(before,
        size(after) == size(before) &&
        after.all(key, key == 'clientConfig' || key in before && after[key] == before[key]) &&
        after.clientConfig.?service == before.clientConfig.?service &&
        after.clientConfig.?url == before.clientConfig.?url))
      message: graceguard's ServiceAccount may change only the caBundle of its webhooks
      reason: Forbidden
    - expression: >-
        ['labels', 'annotations', 'ownerReferences', 'finalizers'].all(key,
        dyn(object).metadata[?key] == dyn(oldObject).metadata[?key])
      message: graceguard's ServiceAccount may change only the caBundle of its webhooks, not their metadata
      reason: Forbidden
---
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: graceguard-ca-bundle
  validationActions: [Deny]
{{- end }}
