// The JSON Schema of the chart's values.

/** @type {(properties: object) => object} */
const section = (properties) => ({ type: 'object', additionalProperties: false, properties });
const text = { type: 'string' };
const flag = { type: 'boolean' };
const object = { type: 'object' };
const objects = { type: 'array', items: object };
const labels = { type: 'object', additionalProperties: text };
const port = { type: 'integer', minimum: 1, maximum: 65535 };
// The pods are not root, and have no capabilities.
const podPort = { ...port, minimum: 1024 };
const replicas = { type: 'integer', minimum: 0 };
// A custom group has a dot in it, so no entry can grant Secrets.
const group = { ...text, pattern: '^[a-z0-9-]+(\\.[a-z0-9-]+)+$' };
const resource = { ...text, pattern: '^(\\*|[a-z0-9-]+)$' };
/** @type {(items: object) => object} */
const several = (items) => ({ type: 'array', minItems: 1, items });
/** @type {(properties: object) => object} */
const whole = (properties) => ({ ...section(properties), required: Object.keys(properties) });
const customResource = {
  anyOf: [
    { ...text, pattern: '^(\\*|[a-z0-9-]+)(\\.[a-z0-9-]+){2,}$' },
    whole({ group, resource }),
    whole({ group, resources: several(resource) }),
    whole({ apiGroups: several(group), resources: several(resource) }),
  ],
};

/**
 * With no `workloads` or `customRules`, the kinds that an override can match are known.
 * @type {(kinds: readonly string[]) => object}
 */
const kindsUnlessListed = (kinds) => {
  const match = { properties: { kinds: { items: { enum: kinds } } } };
  const listed = { anyOf: [{ required: ['workloads'] }, { required: ['customRules'] }] };
  return { if: listed, else: { properties: { overrides: { items: { properties: { match } } } } } };
};

/** @type {(schema: Record<string, unknown>, key: string) => unknown} */
const propertyOf = ({ properties }, key) => Object(properties)[key];

/**
 * The policy's own schema is part of it, so that Helm refuses a misspelt policy before any pod sees it.
 * @type {(policySchema: Record<string, unknown>, words: { modes: readonly string[], logLevels: readonly string[], duration: string, kinds: readonly string[] }) => object}
 */
export const valuesSchema = (
  { $schema, definitions, required: _required, ...policy },
  { modes, logLevels, duration, kinds },
) => ({
  $schema,
  title: 'graceguard chart values',
  ...section({
    // Helm adds the first to a subchart's values, and a parent chart's condition often names the second.
    global: object,
    enabled: flag,
    image: section({
      repository: { ...text, minLength: 1 },
      tag: text,
      digest: { ...text, pattern: '^(sha256:[0-9a-f]{64})?$' },
      pullPolicy: { enum: ['Always', 'IfNotPresent', 'Never'] },
    }),
    imagePullSecrets: objects,
    mode: { enum: ['', ...modes] },
    policy: { ...policy, ...kindsUnlessListed(kinds) },
    existingPolicyConfigMap: text,
    logLevel: { enum: logLevels },
    webhook: section({
      replicas,
      port: podPort,
      metricsPort: podPort,
      servicePort: port,
      skipNamespaces: { type: 'array', items: { ...text, pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$' } },
      workloads: { type: 'array', items: { ...text, pattern: '^[a-z0-9-]+(\\.[a-z0-9-]+){2,}$' } },
      customRules: propertyOf(policy, 'customRules'),
      history: flag,
      protect: propertyOf(policy, 'protect'),
      annotations: labels,
      hostNetwork: flag,
      resources: object,
    }),
    watchdog: section({
      enabled: flag,
      separate: flag,
      replicas,
      metricsPort: podPort,
      removal: flag,
      probeAdmission: flag,
      notifySecret: section({ name: text, key: { ...text, minLength: 1 } }),
      env: objects,
      apiQps: { type: 'integer', minimum: 5, maximum: 100000 },
      heapMiB: { type: 'integer', minimum: 128, maximum: 65536 },
      resources: object,
    }),
    readCustomResources: { type: 'array', items: customResource },
    agent: section({ enabled: flag, ptrace: flag, nodeSelector: labels, env: objects, resources: object }),
    tls: section({
      source: { enum: ['self-managed', 'cert-manager', 'existing'] },
      overlap: { ...text, pattern: duration },
      issuerRef: section({ name: text, kind: text, group: text }),
      secretName: text,
      caBundle: text,
      caInjected: flag,
    }),
    priorityClassName: text,
    nodeSelector: labels,
    tolerations: objects,
    affinity: object,
    topologySpreadConstraints: objects,
    podLabels: labels,
    podAnnotations: labels,
    podSecurityContext: object,
    networkPolicy: section({ enabled: flag, webhookFrom: objects, metricsFrom: objects }),
    monitoring: section({ serviceMonitor: flag, alerts: flag, dashboard: flag, labels, docsUrl: text }),
  }),
  definitions,
});
