apiVersion: graceguard.dev/v1
kind: PolicyTest
policy: policy.yaml
cases:
  - name: a delete in production needs a ticket
    operation: DELETE
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: shop}
    state: [namespaces.yaml]
    expect: {ticket-on-delete: deny}
  - name: a ticket lets it pass
    operation: DELETE
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: shop, annotations: {example.com/ticket: OPS-123}}
    state: [namespaces.yaml]
    expect: {}
  - name: other text is not a ticket
    operation: DELETE
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: shop, annotations: {example.com/ticket: later}}
    state: [namespaces.yaml]
    expect: {ticket-on-delete: deny}
  - name: a production namespace needs one too
    operation: DELETE
    object:
      apiVersion: v1
      kind: Namespace
      metadata: {name: shop, labels: {env: production}}
    expect: {ticket-on-delete: deny}
  - name: a preview needs none
    operation: DELETE
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: preview}
    state: [namespaces.yaml]
    expect: {}
  - name: a pipeline is only warned
    operation: DELETE
    object:
      apiVersion: v1
      kind: Service
      metadata: {name: web, namespace: shop}
    state: [namespaces.yaml]
    user: system:serviceaccount:argocd:argocd-application-controller
    expect: {ticket-on-delete: warn}
