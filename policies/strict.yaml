# yaml-language-server: $schema=policy.schema.json
#
# For clusters whose data matters more than convenience. It denies all that recommended.yaml does, and also each mistake
# that has a safe alternative. Rollouts, drains, Jobs, garbage collection and namespace deletions still pass.
# Try it first with `--mode audit`.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce

# The graceguard.dev/allow annotation stays on, so whoever is paged can get past a denial without a policy change.
breakGlass: true

rules:
  # No pod may hold up a drain for more than an hour.
  grace-period-limits: {maxSeconds: 3600, warnAboveSeconds: 600}

  # A pipeline or GitOps prune must scale down first too.
  statefulset-scale-first: {denyAutomation: true}

  # Mistakes in a manifest. Automation is only warned, so catch these in CI with `graceguard check`.
  grace-period-missing: {action: deny}
  prestop-outlasts-grace: {action: deny}
  node-selector-mismatch: {action: deny}
  recreate-on-network-mount: {action: deny}

  # Drain the node, or stop the pods that depend on the volume or plugin, first.
  noexecute-taint: {action: deny}
  volume-in-use: {action: deny}
  node-plugin-in-use: {action: deny}

  # These stay warnings on purpose:
  #   delete-will-hang              a delete that hangs is often the first step of the repair
  #   delete-destroys-data          some disks are meant to go; deny it for the namespaces where none is
  #   namespace-has-stateful-pods   deleting a namespace is how environments are torn down
  #   scale-down-deletes-claims     the StatefulSet's author asked for it
  #
  # And these still only warn automation, since fencing, storage and database operators do such things by design:
  #   unsafe-force-delete, live-node-removal, protection-finalizer-removal, noexecute-before-reboot

watchdog:
  stuckAfter: 60s
  resolve:
    # When on, only pods that are proven safe to remove are removed. The watchdog then needs the right to delete pods.
    enabled: false
