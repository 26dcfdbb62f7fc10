apiVersion: graceguard.dev/v1
kind: PolicyTest
policy: policy.yaml
cases:
  - name: a rollout is denied during the freeze
    operation: UPDATE
    object: web-2.yaml
    oldObject: web-1.yaml
    now: 2027-12-24T10:00:00Z
    expect: {year-end-freeze: deny}
  - name: it passes the day before
    operation: UPDATE
    object: web-2.yaml
    oldObject: web-1.yaml
    now: 2027-12-19T23:59:59Z
    expect: {}
  - name: it passes the day after
    operation: UPDATE
    object: web-2.yaml
    oldObject: web-1.yaml
    now: 2028-01-04T00:00:00Z
    expect: {}
  - name: a write that leaves the spec alone passes
    operation: UPDATE
    object: web-1.yaml
    oldObject: web-1.yaml
    now: 2027-12-24T10:00:00Z
    expect: {}
  - name: a pipeline is denied too
    operation: CREATE
    object: web-2.yaml
    now: 2027-12-24T10:00:00Z
    user: system:serviceaccount:ci:deployer
    expect: {year-end-freeze: deny}
  - name: the on-call group may act
    operation: DELETE
    object: web-1.yaml
    now: 2027-12-24T10:00:00Z
    groups: [on-call]
    expect: {}
  - name: break glass needs a reason
    operation: DELETE
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: prod-shop
        annotations:
          graceguard.dev/allow: year-end-freeze
          graceguard.dev/allow-until: 2027-12-24T11:00:00Z
    now: 2027-12-24T10:00:00Z
    expect: {year-end-freeze: deny}
  - name: with a reason, the delete passes and is recorded
    operation: DELETE
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        namespace: prod-shop
        annotations:
          graceguard.dev/allow: year-end-freeze
          graceguard.dev/allow-until: 2027-12-24T11:00:00Z
          graceguard.dev/allow-reason: INC-42, it corrupts orders
    now: 2027-12-24T10:00:00Z
    expect: {year-end-freeze: audit}
