image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: graceguard
  # Empty for the chart's appVersion.
  tag: ""
  # Such as sha256:..., to pin the image.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# audit, warn or enforce. If empty, the policy decides (default: warn). audit here also applies to every override.
mode: ""
# The policy, as in docs/policy.md. apiVersion and kind may be left out. A change needs no restart.
policy: {}
# Or a ConfigMap of yours, in this namespace, whose .yaml keys hold the policy.
existingPolicyConfigMap: ""

logLevel: info

webhook:
  replicas: 2
  # The port that the control plane must be able to reach on the pods.
  port: 8443
  metricsPort: 9090
  servicePort: 443
  # Requests in these namespaces are never sent to graceguard. Nor are those in its own namespace.
  skipNamespaces: []
  # With existingPolicyConfigMap, the kinds in its `workloads`, each as workers.example.com. Those in `policy` need no entry.
  workloads: []
  # With existingPolicyConfigMap, its `customRules`, so that the chart registers them and grants their lookups.
  customRules: []
  # Keeps denials and uses of break glass for `report --cluster`. It grants writes to one ConfigMap, graceguard-history.
  history: true
  # With existingPolicyConfigMap, a copy of its `protect`, so that those kinds are registered.
  protect: []
  # For both webhook configurations.
  annotations: {}
  # For a control plane that cannot reach pod addresses. The restricted Pod Security Standard forbids it.
  hostNetwork: false
  # No CPU limit: throttling would slow every pod creation. The memory limit leaves room for a burst of the largest reviews.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

watchdog:
  enabled: true
  # Run it in its own Deployment and ServiceAccount, not as a sidecar. The webhook then has no RBAC to delete pods.
  separate: false
  # Used only with separate: true.
  replicas: 2
  metricsPort: 9091
  # Grants delete on pods, and turns on policy.watchdog.resolve.enabled unless the policy sets that itself.
  removal: false
  # Grants delete and patch on pods, for the dry runs that find a pod blocked by another webhook.
  probeAdmission: false
  # The Secret, in this namespace, that holds the URL to notify. It becomes the variable GRACEGUARD_NOTIFY_URL.
  notifySecret: {name: "", key: url}
  # More variables, such as URLs that overrides name.
  env: []
  # The limit on API calls per second. See docs/sizing.md.
  apiQps: 50
  # The heap's limit. Keep it well under the memory limit: a sidecar that the kernel kills takes its pod out of service.
  heapMiB: 320
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

# Custom kinds that the watchdog reports, and that it and the webhook may get, list and watch. Each is
# widgets.example.com, "*.example.com", {group: example.com, resource: widgets} or {apiGroups: [...], resources: [...]}.
readCustomResources: []

agent:
  # A DaemonSet that reports the processes and mounts of stuck pods. See docs/guides/node-agent.md.
  # It has hostPID and hostNetwork, so this namespace must allow privileged pods.
  enabled: false
  # Also reports what a thread waits on, and which process uses a mount. The agent then runs as root on every node.
  ptrace: false
  nodeSelector: {kubernetes.io/os: linux}
  env: []
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}

tls:
  # self-managed, cert-manager or existing. See docs/certificates.md.
  source: self-managed
  # self-managed: the wait between the steps of a CA rotation.
  overlap: 10m
  # cert-manager: an issuer of yours, such as {kind: ClusterIssuer, name: internal}. Empty makes a CA for graceguard.
  issuerRef: {}
  # existing: a Secret with tls.crt and tls.key, which is only mounted.
  secretName: ""
  # existing: its CA, in PEM. Leave it empty if webhook.annotations asks cert-manager or OpenShift to inject it.
  caBundle: ""
  # existing: set to true if another tool writes the caBundle.
  caInjected: false

priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# Empty spreads replicas over nodes and zones where that is possible.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
# On OpenShift, which picks the user itself, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# Limits what may connect to the pods. Each list holds NetworkPolicy peers, and an empty one allows any.
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For all three, such as the label by which your Prometheus selects them.
  labels: {}
  # Where your copy of docs/ is served, for the alerts' runbook links.
  docsUrl: docs
