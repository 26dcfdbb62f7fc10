// The fields of Kubernetes objects that graceguard reads. A field that is not here is invisible to lookups and dumps.

import type { Shape } from '../../util/prune.ts';
import type { ResourceType } from '../kinds.ts';
import { NODE_REPORT, REPORT_API_VERSION } from '../nodes/node-report.ts';

const OWNER = {
  apiVersion: 'string',
  kind: 'string',
  name: 'string',
  uid: 'string',
  controller: 'boolean',
  blockOwnerDeletion: 'boolean',
} as const;

export const METADATA = {
  name: 'string',
  generateName: 'string',
  namespace: 'string',
  uid: 'string',
  resourceVersion: 'string',
  generation: 'number',
  creationTimestamp: 'time',
  deletionTimestamp: 'time',
  deletionGracePeriodSeconds: 'number',
  labels: 'map',
  annotations: 'map',
  finalizers: ['string'],
  ownerReferences: [OWNER],
  /** Derived: the field manager that added each finalizer. */
  finalizerManagers: 'map',
  /** Derived, for an object with finalizers: each field manager, when it last wrote, and which parts it owns. */
  fieldManagers: [{ name: 'string', time: 'string', ownsSpec: 'boolean', ownsStatus: 'boolean' }],
} as const;

export const CONDITION = {
  type: 'string',
  status: 'string',
  reason: 'string',
  message: 'string',
  lastTransitionTime: 'time',
  lastHeartbeatTime: 'time',
} as const;
const CONDITIONS = [CONDITION] as const;
const STATUS = { conditions: CONDITIONS } as const;

const REQUIREMENTS = [{ key: 'string', operator: 'string', values: ['string'] }] as const;
export const SELECTOR = { matchLabels: 'map', matchExpressions: REQUIREMENTS } as const;

const HOOK = { exec: { command: ['secret'] }, sleep: { seconds: 'number' }, httpGet: {}, tcpSocket: {} } as const;

export const CONTAINER = {
  name: 'string',
  restartPolicy: 'string',
  securityContext: { privileged: 'boolean', capabilities: { add: ['string'] } },
  lifecycle: { preStop: HOOK, postStart: HOOK },
  ports: [{ hostPort: 'number' }],
  volumeMounts: [
    {
      name: 'string',
      mountPath: 'string',
      subPath: 'string',
      subPathExpr: 'string',
      readOnly: 'boolean',
      mountPropagation: 'string',
    },
  ],
} as const;

const CLAIM_SPEC = { accessModes: ['string'], volumeMode: 'string', volumeName: 'string' } as const;

const SOURCE = { readOnly: 'boolean' } as const;

/** Block devices, which one writer at a time may mount. */
export const DISK_SOURCE = {
  awsElasticBlockStore: SOURCE,
  azureDisk: SOURCE,
  cinder: SOURCE,
  fc: SOURCE,
  flocker: SOURCE,
  gcePersistentDisk: SOURCE,
  iscsi: SOURCE,
  photonPersistentDisk: SOURCE,
  portworxVolume: SOURCE,
  rbd: SOURCE,
  scaleIO: SOURCE,
  storageos: SOURCE,
  vsphereVolume: SOURCE,
} as const;

/** What a pod's volume and a PersistentVolume have in common. */
export const VOLUME_SOURCE = {
  hostPath: { path: 'string' },
  csi: { ...SOURCE, driver: 'string', volumeAttributes: { server: 'string' } },
  nfs: { ...SOURCE, server: 'string' },
  azureFile: SOURCE,
  cephfs: SOURCE,
  flexVolume: SOURCE,
  glusterfs: SOURCE,
  ...DISK_SOURCE,
} as const;

/** Volumes that live and die with one pod, so that two copies share nothing through them. */
export const PRIVATE_SOURCE = {
  configMap: {},
  downwardAPI: {},
  emptyDir: {},
  gitRepo: {},
  image: {},
  projected: {},
  secret: {},
} as const;

export const POD_SPEC = {
  nodeName: 'string',
  serviceAccountName: 'string',
  nodeSelector: 'map',
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: REQUIREMENTS, matchFields: REQUIREMENTS }],
      },
    },
  },
  tolerations: [{ key: 'string', operator: 'string', value: 'string', effect: 'string', tolerationSeconds: 'number' }],
  schedulingGates: [{ name: 'string' }],
  hostNetwork: 'boolean',
  hostPID: 'boolean',
  securityContext: {},
  shareProcessNamespace: 'boolean',
  runtimeClassName: 'string',
  terminationGracePeriodSeconds: 'number',
  initContainers: [CONTAINER],
  containers: [CONTAINER],
  ephemeralContainers: [CONTAINER],
  resourceClaims: [{ name: 'string', resourceClaimName: 'string' }],
  volumes: [
    {
      ...VOLUME_SOURCE,
      ...PRIVATE_SOURCE,
      name: 'string',
      persistentVolumeClaim: { claimName: 'string', readOnly: 'boolean' },
      ephemeral: { volumeClaimTemplate: { spec: CLAIM_SPEC } },
    },
  ],
} as const;

const CONTAINER_STATE = {
  running: { startedAt: 'time' },
  waiting: { reason: 'string' },
  terminated: {
    containerID: 'string',
    exitCode: 'number',
    reason: 'string',
    startedAt: 'time',
    finishedAt: 'time',
  },
} as const;

export const CONTAINER_STATUS = {
  name: 'string',
  containerID: 'string',
  restartCount: 'number',
  state: CONTAINER_STATE,
  lastState: CONTAINER_STATE,
} as const;

const TEMPLATE = { metadata: { labels: 'map', annotations: 'map' }, spec: POD_SPEC } as const;

/** Every built-in workload: each uses the fields that it has. */
export const WORKLOAD = {
  /** Derived: the paths of its images, without registry or tag. */
  repositories: ['string'],
  /** Derived: the namespaces that a controller is limited to. */
  watched: ['string'],
  template: TEMPLATE,
  spec: {
    replicas: 'number',
    selector: SELECTOR,
    template: TEMPLATE,
    jobTemplate: { spec: { template: TEMPLATE, podReplacementPolicy: 'string', podFailurePolicy: {} } },
    strategy: { type: 'string' },
    updateStrategy: { type: 'string', rollingUpdate: { partition: 'number' } },
    podReplacementPolicy: 'string',
    podFailurePolicy: {},
    podManagementPolicy: 'string',
    ordinals: { start: 'number' },
    volumeClaimTemplates: [{ metadata: { name: 'string' }, spec: CLAIM_SPEC }],
    persistentVolumeClaimRetentionPolicy: { whenDeleted: 'string', whenScaled: 'string' },
  },
  status: {
    replicas: 'number',
    readyReplicas: 'number',
    desiredNumberScheduled: 'number',
    numberReady: 'number',
    updateRevision: 'string',
    conditions: CONDITIONS,
  },
} as const;

export const TAINT = { key: 'string', value: 'string', effect: 'string', timeAdded: 'time' } as const;

const REFERENCE = { kind: 'string', namespace: 'string', name: 'string', uid: 'string' } as const;

/** Derived from a spec by references.ts. `kind` may be only a hint, taken from the field's name. */
export const OBJECT_REFERENCE = {
  field: 'string',
  group: 'string',
  kind: 'string',
  namespace: 'string',
  name: 'string',
} as const;

const STORAGE_ERROR = { message: 'string' } as const;

const CLIENT_CONFIG = { service: { namespace: 'string', name: 'string' } } as const;

const WEBHOOKS = {
  webhooks: [
    {
      name: 'string',
      failurePolicy: 'string',
      clientConfig: CLIENT_CONFIG,
      namespaceSelector: SELECTOR,
      objectSelector: SELECTOR,
      matchConditions: [{ name: 'string' }],
      rules: [{ apiGroups: ['string'], operations: ['string'], resources: ['string'] }],
    },
  ],
} as const;

const ROLE = {
  rules: [{ apiGroups: ['string'], resources: ['string'], resourceNames: ['string'], verbs: ['string'] }],
} as const;
const ROLE_BINDING = {
  roleRef: { kind: 'string', name: 'string' },
  subjects: [{ kind: 'string', namespace: 'string', name: 'string' }],
} as const;

/** What any object may have in common, whatever its kind. */
export const CUSTOM = {
  references: [OBJECT_REFERENCE],
  /** Derived: the label selectors in its spec. */
  selectors: [{ field: 'string', ...SELECTOR }],
  /** Derived: the annotations and fields that pause its controller or protect it, by name only. */
  holds: ['string'],
  /** The fields of its spec that have its controller destroy what it manages. */
  destroys: ['string'],
  /** Derived: errors that its status gives outside its conditions. */
  errors: ['secret'],
  /** Derived: the fields which show that a resource was created for it, such as an ID, by name only. */
  identifiers: ['string'],
  /** Derived, if its spec names a resource: a short digest of the spec's text, without passwords and keys. */
  resourceDigests: ['string'],
  /** Derived: the fields of its spec that count replicas or control evictions. `value` is JSON. */
  settings: [{ path: 'string', value: 'string' }],
  /** Derived, for a storage system's volume or replica: its node. */
  places: [{ node: 'string', volume: 'string', state: 'string' }],
  status: STATUS,
} as const;

/** The fields of a custom object that decide whether its controller deletes more when it goes. */
export const CLEANUP = {
  spec: {
    suspend: 'boolean',
    prune: 'boolean',
    deletionPolicy: 'string',
    managementPolicies: ['string'],
    kubeConfig: {},
    targetNamespace: 'string',
    destination: { name: 'string', server: 'secret' },
    syncPolicy: { syncOptions: ['string'] },
    driver: 'string',
    volumeSnapshotRef: REFERENCE,
  },
  status: {
    conditions: CONDITIONS,
    inventory: { entries: [{ id: 'string' }] },
    resources: [{ group: 'string', kind: 'string', namespace: 'string', name: 'string' }],
    boundVolumeSnapshotContentName: 'string',
    snapshotHandle: 'string',
  },
} as const;

/** Cluster API's MachineDrainRule, at any version. */
export const DRAIN_RULE = {
  spec: {
    drain: { behavior: 'string' },
    machines: [{ selector: SELECTOR, clusterSelector: SELECTOR }],
    pods: [{ selector: SELECTOR, namespaceSelector: SELECTOR }],
  },
} as const;

interface KindInfo<S = Shape> extends Omit<ResourceType, 'kind'> {
  readonly shape: S;
}

function namespaced<const S>(apiVersion: string, resource: string, shape: S): KindInfo<S> {
  return { apiVersion, resource, namespaced: true, shape };
}

function clusterWide<const S>(apiVersion: string, resource: string, shape: S): KindInfo<S> {
  return { apiVersion, resource, namespaced: false, shape };
}

const ADMISSION = 'admissionregistration.k8s.io/v1';
const RBAC = 'rbac.authorization.k8s.io/v1';

/** The kinds whose own fields graceguard reads. Any other is read as a `CustomObject`. */
export const KINDS = {
  Pod: namespaced('v1', 'pods', {
    /** Derived, since a dump has no commands. */
    hookWaits: [{ container: 'string', word: 'string', script: 'string' }],
    spec: POD_SPEC,
    status: {
      phase: 'string',
      reason: 'string',
      message: 'string',
      startTime: 'time',
      observedGeneration: 'number',
      conditions: CONDITIONS,
      initContainerStatuses: [CONTAINER_STATUS],
      containerStatuses: [CONTAINER_STATUS],
      ephemeralContainerStatuses: [CONTAINER_STATUS],
      resourceClaimStatuses: [{ name: 'string', resourceClaimName: 'string' }],
    },
  }),
  /** Both the core Event and the events.k8s.io one. */
  Event: namespaced('v1', 'events', {
    involvedObject: REFERENCE,
    regarding: REFERENCE,
    type: 'string',
    reason: 'string',
    message: 'string',
    note: 'string',
    count: 'number',
    deprecatedCount: 'number',
    eventTime: 'time',
    firstTimestamp: 'time',
    lastTimestamp: 'time',
    deprecatedFirstTimestamp: 'time',
    deprecatedLastTimestamp: 'time',
    series: { count: 'number', lastObservedTime: 'time' },
    source: { component: 'string', host: 'string' },
    deprecatedSource: { component: 'string', host: 'string' },
    reportingComponent: 'string',
    reportingController: 'string',
  }),
  Service: namespaced('v1', 'services', {
    spec: { type: 'string', clusterIP: 'string', selector: 'map', ports: [{ name: 'string', port: 'number' }] },
  }),
  PersistentVolumeClaim: namespaced('v1', 'persistentvolumeclaims', {
    references: [OBJECT_REFERENCE],
    spec: { ...CLAIM_SPEC, volumeAttributesClassName: 'string' },
    status: {
      conditions: CONDITIONS,
      phase: 'string',
      accessModes: ['string'],
      currentVolumeAttributesClassName: 'string',
      modifyVolumeStatus: { targetVolumeAttributesClassName: 'string' },
    },
  }),
  ReplicationController: namespaced('v1', 'replicationcontrollers', WORKLOAD),
  PodTemplate: namespaced('v1', 'podtemplates', WORKLOAD),
  StatefulSet: namespaced('apps/v1', 'statefulsets', WORKLOAD),
  Deployment: namespaced('apps/v1', 'deployments', WORKLOAD),
  ReplicaSet: namespaced('apps/v1', 'replicasets', WORKLOAD),
  DaemonSet: namespaced('apps/v1', 'daemonsets', WORKLOAD),
  Job: namespaced('batch/v1', 'jobs', WORKLOAD),
  CronJob: namespaced('batch/v1', 'cronjobs', WORKLOAD),
  Lease: namespaced('coordination.k8s.io/v1', 'leases', {
    spec: { holderIdentity: 'string', leaseDurationSeconds: 'number', renewTime: 'time' },
  }),
  PodDisruptionBudget: namespaced('policy/v1', 'poddisruptionbudgets', {
    /** Derived, since each is a number or a percentage: `minAvailable: 80%`. */
    demands: ['string'],
    spec: { selector: SELECTOR, unhealthyPodEvictionPolicy: 'string' },
    status: {
      disruptionsAllowed: 'number',
      currentHealthy: 'number',
      desiredHealthy: 'number',
      expectedPods: 'number',
      conditions: CONDITIONS,
    },
  }),
  HorizontalPodAutoscaler: namespaced('autoscaling/v2', 'horizontalpodautoscalers', {
    spec: { minReplicas: 'number', maxReplicas: 'number', scaleTargetRef: { kind: 'string', name: 'string' } },
  }),
  ResourceClaim: namespaced('resource.k8s.io/v1', 'resourceclaims', {
    status: { allocation: { devices: { results: [{ driver: 'string' }] } } },
  }),
  EndpointSlice: namespaced('discovery.k8s.io/v1', 'endpointslices', {
    endpoints: [{ conditions: { ready: 'boolean' } }],
  }),
  Role: namespaced(RBAC, 'roles', ROLE),
  RoleBinding: namespaced(RBAC, 'rolebindings', ROLE_BINDING),
  ClusterRole: clusterWide(RBAC, 'clusterroles', ROLE),
  ClusterRoleBinding: clusterWide(RBAC, 'clusterrolebindings', ROLE_BINDING),
  ServiceCIDR: clusterWide('networking.k8s.io/v1', 'servicecidrs', { spec: { cidrs: ['string'] }, status: STATUS }),
  IPAddress: clusterWide('networking.k8s.io/v1', 'ipaddresses', {
    spec: { parentRef: { resource: 'string', namespace: 'string', name: 'string' } },
  }),
  VolumeAttachment: clusterWide('storage.k8s.io/v1', 'volumeattachments', {
    spec: { attacher: 'string', nodeName: 'string', source: { persistentVolumeName: 'string' } },
    status: { attached: 'boolean', attachError: STORAGE_ERROR, detachError: STORAGE_ERROR },
  }),
  CustomResourceDefinition: clusterWide('apiextensions.k8s.io/v1', 'customresourcedefinitions', {
    spec: {
      group: 'string',
      scope: 'string',
      names: { kind: 'string', plural: 'string', shortNames: ['string'] },
      versions: [{ name: 'string', served: 'boolean', storage: 'boolean' }],
      conversion: { strategy: 'string', webhook: { clientConfig: CLIENT_CONFIG } },
    },
    status: STATUS,
  }),
  ValidatingWebhookConfiguration: clusterWide(ADMISSION, 'validatingwebhookconfigurations', WEBHOOKS),
  MutatingWebhookConfiguration: clusterWide(ADMISSION, 'mutatingwebhookconfigurations', WEBHOOKS),
  Node: clusterWide('v1', 'nodes', {
    /** Derived: the field managers that own `spec.taints`, and when each last wrote. */
    taintWrites: [{ manager: 'string', time: 'time' }],
    spec: { providerID: 'string', unschedulable: 'boolean', taints: [TAINT] },
    status: {
      conditions: CONDITIONS,
      nodeInfo: {
        bootID: 'string',
        kubeletVersion: 'string',
        containerRuntimeVersion: 'string',
        osImage: 'string',
        operatingSystem: 'string',
      },
    },
  }),
  Namespace: clusterWide('v1', 'namespaces', {
    spec: { finalizers: ['string'] },
    status: { phase: 'string', conditions: CONDITIONS },
  }),
  PersistentVolume: clusterWide('v1', 'persistentvolumes', {
    references: [OBJECT_REFERENCE],
    /** Derived: the names of the mount options that decide whether a server accepts a mount. */
    accessOptions: ['string'],
    spec: {
      ...VOLUME_SOURCE,
      csi: { ...VOLUME_SOURCE.csi, volumeHandle: 'string' },
      awsElasticBlockStore: { ...SOURCE, volumeID: 'string' },
      azureDisk: { ...SOURCE, diskName: 'string' },
      gcePersistentDisk: { ...SOURCE, pdName: 'string' },
      local: { path: 'string' },
      accessModes: ['string'],
      volumeMode: 'string',
      volumeAttributesClassName: 'string',
      claimRef: REFERENCE,
      persistentVolumeReclaimPolicy: 'string',
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: REQUIREMENTS }] } },
    },
    status: { conditions: CONDITIONS, phase: 'string', message: 'string', lastPhaseTransitionTime: 'time' },
  }),
  CSINode: clusterWide('storage.k8s.io/v1', 'csinodes', { spec: { drivers: [{ name: 'string' }] } }),
  ResourceSlice: clusterWide('resource.k8s.io/v1', 'resourceslices', {
    spec: { driver: 'string', nodeName: 'string' },
  }),
  APIService: clusterWide('apiregistration.k8s.io/v1', 'apiservices', {
    spec: { service: { namespace: 'string', name: 'string' } },
    status: STATUS,
  }),
  NodeReport: clusterWide(REPORT_API_VERSION, 'nodereports', NODE_REPORT),
  /** Not served: a view makes these from discovery, to be cached and dumped like any lookup. Named by `kindKey`. */
  APIResource: clusterWide('graceguard.dev/v1', 'apiresources', {
    spec: { apiVersion: 'string', kind: 'string', resource: 'string', namespaced: 'boolean', shortNames: ['string'] },
  }),
} as const satisfies Record<string, KindInfo>;
