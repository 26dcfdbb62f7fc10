# yaml-language-server: $schema=policy.schema.json
#
# For clusters whose data matters more than convenience. It denies all that recommended.yaml does, each mistake that
# has a safe alternative, and the deletes that cause outages. Rollouts, drains, Jobs, garbage collection and deleting a
# preview namespace still pass. Try it first with `--mode audit`.
#
# MARK PRODUCTION in one of these ways. Until you do, only CRDs and the limit on mass deletion protect it.
#
#   By name.   Put the names of your production namespaces in the first entry of `protect`. This is the safer way,
#              since a broken template cannot drop a name as it can a label.
#   By label.  kubectl label namespace shop graceguard.dev/protect=true
#
# Either protects the namespace and every PVC in it. The same label protects any single object, such as a database's
# custom resource. Then run `kubectl graceguard audit -A --policy strict.yaml`, which names any path that is left open.
apiVersion: graceguard.dev/v1
kind: Policy
mode: enforce

# It ends every denial, so say where to get help.
# contact: "Ask in #platform."

# The graceguard.dev/allow annotation stays on, so whoever is paged can get past a denial without a policy change.
breakGlass: true

# Nobody may delete these, automation included. Nor may anyone delete what would take them: their namespace, their
# owner, or their Argo CD Application or Flux Kustomization.
protect:
  - match:
      namespaces: [prod, "prod-*", "*-prod", production, "production-*", "*-production"]
      kinds: [Namespace, PersistentVolumeClaim]
    reason: Production data.
  - match:
      namespaceSelector: {matchLabels: {graceguard.dev/protect: "true"}}
      kinds: [PersistentVolumeClaim]
    reason: Its namespace has the label graceguard.dev/protect.
  # The webhook may not read custom resources, so it cannot tell which CRDs have instances in production.
  - match: {kinds: [CustomResourceDefinition]}
    reason: Deleting a CRD deletes its objects in every namespace.
  # Deleting graceguard's own namespace would end all of this. Change the name if you install it in another.
  - match: {namespaces: [graceguard], kinds: [Namespace]}
    reason: It runs the webhook.

rules:
  # Cuts off a script or a GitOps prune that has run wild. Each webhook replica keeps its own count. For a job that
  # deletes many preview namespaces by design, raise max in an override for its user.
  mass-deletion: {action: deny, max: 10, per: 10m}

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
