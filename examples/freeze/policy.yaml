# Nobody changes a production workload over the new year, and no pipeline does. The on-call group may.
# To stop only deletes, a `protect` entry with `starts` and `expires` is enough.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce
contact: "Ask in #platform."
breakGlass: {maxDuration: 4h, requireReason: true}
rules:
  year-end-freeze: {denyAutomation: true}
customRules:
  - id: year-end-freeze
    action: deny
    matchConstraints:
      resourceRules:
        - {apiGroups: [apps], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [deployments, statefulsets]}
    matchConditions:
      - {name: production, expression: "request.namespace.startsWith('prod-')"}
      - {name: not-on-call, expression: "!('on-call' in request.userInfo.groups)"}
    variables:
      - name: frozen
        expression: now >= timestamp('2027-12-20T00:00:00Z') && now < timestamp('2028-01-04T00:00:00Z')
    validations:
      # A change to labels, annotations or finalizers passes.
      - expression: "!variables.frozen || (request.operation == 'UPDATE' && object.spec == oldObject.spec)"
        message: Production is frozen from 20 December through 3 January.
