# yaml-language-server: $schema=policy.schema.json
#
# For most production clusters: every rule at its default, enforced.
#
# Denied, when a person asks:
#   statefulset-scale-first        deleting a StatefulSet that still has replicas
#   noexecute-before-reboot        a NoExecute taint on a node that is about to reboot
#   unsafe-force-delete            force deleting a stateful pod that may still be running
#   live-node-removal              fencing or deleting a live node that has stateful pods
#   protection-finalizer-removal   stripping the finalizer that protects something in use
# Denied, whoever asks:
#   grace-period-limits            over a day of grace, or none at all for a stateful pod
# The other rules warn. The control plane and kubelets are never judged.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce

# Service accounts and the clouds' own users are warned and not denied, since a denied pipeline stops halfway.
# Name any tool that logs in as a user:
# automation:
#   users: [terraform]

watchdog:
  # A pod is reported once it has overstayed by this much.
  stuckAfter: 60s
  # To be paged, put the URL in an environment variable of the watchdog, and name it here:
  # notify: {urlFromEnv: PAGER_URL, format: slack}
  resolve:
    # When on, only pods that are proven safe to remove are removed. The watchdog then needs the right to delete pods.
    enabled: false

# Exceptions go last, each with a reason and an end:
# overrides:
#   - match: {namespaces: [rabbitmq]}
#     reason: Brokers drain for up to a week.
#     expires: 2027-06-30
#     rules:
#       grace-period-limits: {maxSeconds: 604800}
