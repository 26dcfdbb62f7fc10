# Made by `npm run generate` from values.yaml. Do not edit.
image:
  repository: graceguard
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
mode: ""
policy: {}
existingPolicyConfigMap: ""
logLevel: info
webhook:
  replicas: 2
  port: 8443
  metricsPort: 9090
  servicePort: 443
  skipNamespaces: []
  workloads: []
  customRules: []
  history: true
  protect: []
  annotations: {}
  hostNetwork: false
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
    limits:
      memory: 512Mi
watchdog:
  enabled: true
  separate: false
  replicas: 2
  metricsPort: 9091
  removal: false
  probeAdmission: false
  notifySecret:
    name: ""
    key: url
  env: []
  apiQps: 50
  heapMiB: 320
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi
readCustomResources: []
agent:
  enabled: false
  ptrace: false
  nodeSelector:
    kubernetes.io/os: linux
  env: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi
    limits:
      memory: 256Mi
tls:
  source: self-managed
  overlap: 10m
  issuerRef: {}
  secretName: ""
  caBundle: ""
  caInjected: false
priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []
monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  labels: {}
  docsUrl: docs
