# A delete in production needs a ticket. Production is each namespace with the label env=production.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce
contact: "Ask in #platform."
customRules:
  - id: ticket-on-delete
    action: deny
    matchConstraints:
      namespaceSelector: {matchLabels: {env: production}}
      # Pods are left out, since deleting one only restarts it.
      resourceRules:
        - apiGroups: [""]
          apiVersions: ["*"]
          operations: [DELETE]
          resources: [namespaces, persistentvolumeclaims, services, configmaps]
        - {apiGroups: [apps], apiVersions: ["*"], operations: [DELETE], resources: [deployments, statefulsets, daemonsets]}
        - {apiGroups: [batch], apiVersions: ["*"], operations: [DELETE], resources: [cronjobs]}
    variables:
      - name: ticket
        expression: oldObject.metadata.?annotations[?'example.com/ticket'].orValue('')
    validations:
      - expression: variables.ticket.matches('^[A-Z]+-[0-9]+$')
        message: A delete in production needs a ticket. Annotate the object first, as in example.com/ticket=OPS-123.
