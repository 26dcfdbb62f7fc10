import { POD_CAUSES } from '../diagnosis/types.ts';
import { ACTIONS, MODES } from '../rules/finding.ts';
import type { Rule } from '../rules/rule.ts';
import { flag, integer, NAME, section, text } from '../rules/shared/options.ts';
import { DURATION_PATTERN } from '../util/time.ts';
import { API_VERSION, NOTIFY_FORMATS } from './format.ts';
import { Policy } from './policy.ts';
import { DEFAULT_MODE, WATCHDOG_DEFAULTS } from './settings.ts';
import { matchableKinds, WORKLOADS_SCHEMA } from './workloads.ts';

/** Where there is a `pattern`, the `title` completes "must be ..." in the error. */
type Schema = Record<string, unknown>;

/** No pod with one of these causes is ever safe to remove, or stuck. */
const NEVER_REMOVED = ['not-terminating', 'mirror-pod', 'admission-blocked', 'finalizer', 'within-grace'];

/** A name that no namespace can have, such as `a, b` in one string, would silently match nothing. */
const NAMESPACE = { type: 'string', title: 'a name of lower-case letters, digits, - and *', pattern: '^[a-z0-9*-]+$' };

function duration(description: string, fallback: string): Schema {
  return text(description, {
    title: 'a duration such as 90s, 5m or 1h30m',
    pattern: DURATION_PATTERN,
    default: fallback,
  });
}

function names(noun: string, minItems: number): Schema {
  return { description: `${noun} names. * matches any text.`, type: 'array', minItems, items: NAME };
}

function callers(minItems: number): Schema {
  return {
    users: names('User', minItems),
    groups: names('Group', minItems),
  };
}

function selector(description: string): Schema {
  const requirement = section(
    'One condition on a label.',
    {
      key: NAME,
      operator: { enum: ['In', 'NotIn', 'Exists', 'DoesNotExist'] },
      values: { type: 'array', items: { type: 'string' } },
    },
    { required: ['key', 'operator'] },
  );
  return section(description, {
    matchLabels: { type: 'object', additionalProperties: { type: 'string' } },
    matchExpressions: { type: 'array', items: requirement },
  });
}

function ruleSection(rule: Rule): Schema {
  return section(rule.summary, {
    action: {
      description: 'YAML 1.1 reads a bare off as false, so false means off.',
      enum: [...ACTIONS, false],
      default: rule.action,
    },
    denyAutomation: flag('Deny automation too. Otherwise it is only warned.', rule.denyAutomation ?? false),
    ...rule.options,
  });
}

function watchdogSection(): Schema {
  const { stuckAfter, notify, resolve } = WATCHDOG_DEFAULTS;
  return section('When a pod counts as stuck, and what the watchdog does then.', {
    stuckAfter: duration('How long after its grace period a pod counts as stuck.', stuckAfter),
    dryRun: flag('Only log and count. Unless set, it is on in audit mode.', undefined),
    trustCloudShutdown: flag(
      "Take the cloud's shutdown taint as proof that a node is off. Suspended machines get it too.",
      false,
    ),
    clusterName: text('Names the cluster in notifications.', NAME),
    notify: section('One message for each incident.', {
      after: duration('Counted from when the pod is stuck.', notify.after),
      urlFromEnv: text('The environment variable that has the URL.', { pattern: '^[A-Za-z_][A-Za-z0-9_]*$' }),
      format: { enum: NOTIFY_FORMATS, default: notify.format },
      rebootHold: duration('How long to delay a message while its node reboots.', notify.rebootHold),
    }),
    resolve: section('Removal of pods that are proven safe to remove.', {
      enabled: flag('Whether the watchdog removes anything.', resolve.enabled),
      after: duration('Counted from when the pod is stuck.', resolve.after),
      maxPerMinute: integer('The most removals in a minute.', 1, resolve.maxPerMinute),
      causes: {
        description: 'The causes for which a pod that is proven safe is removed.',
        type: 'array',
        items: { enum: POD_CAUSES.filter((cause) => !NEVER_REMOVED.includes(cause)) },
        default: resolve.causes,
      },
      replaceablePods: flag(
        'Also remove stateless pods from an unreachable node, if they cannot write to shared storage.',
        false,
      ),
    }),
  });
}

const LAYER = {
  mode: { description: 'audit changes nothing; warn turns denials into warnings.', enum: MODES, default: DEFAULT_MODE },
  breakGlass: flag('Let the graceguard.dev/allow annotation bypass a rule.', true),
  events: flag('Record findings as Events. Unless set, it is off in audit mode.', undefined),
  rules: { $ref: '#/definitions/rules' },
  watchdog: { $ref: '#/definitions/watchdog' },
};

function overrideSection(): Schema {
  const match = section('Where the override applies. Every key given must match; users and groups count as one.', {
    namespaces: { ...names('Namespace', 1), items: NAMESPACE },
    kinds: {
      description: 'The kinds of object acted on. For a scale or an eviction, that is the workload or the pod.',
      type: 'array',
      minItems: 1,
      // Any other kind must be in `workloads`, which may be in another file.
      items: { type: 'string', anyOf: [{ enum: matchableKinds() }, { minLength: 0 }] },
    },
    names: names('Object', 1),
    namespaceSelector: selector("Selects on the namespace's labels."),
    objectSelector: selector("Selects on the object's labels."),
    ...callers(1),
  });
  const expires = text('Its last day in UTC, or an RFC 3339 time.');
  const reason = text('Why it is needed.');
  return section('An exception.', { match, reason, expires, ...LAYER }, { required: ['match'] });
}

/** The JSON Schema of a policy file. `npm run generate` publishes it in policies/. */
export function policySchema({ rules } = new Policy()): Schema {
  const automation = section(
    "Callers that are warned and not denied, besides service accounts and the clouds' own users.",
    callers(0),
  );
  const properties = {
    $schema: text('For editors.'),
    apiVersion: { enum: [API_VERSION] },
    kind: { enum: ['Policy'] },
    metadata: { description: 'Ignored. Tools such as Kustomize need it.', type: 'object' },
    ...LAYER,
    automation,
    workloads: WORKLOADS_SCHEMA,
    overrides: { description: 'Merged key by key, in order.', type: 'array', items: overrideSection() },
  };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'graceguard policy',
    ...section('What graceguard warns about, denies and removes.', properties, { required: ['apiVersion', 'kind'] }),
    definitions: {
      rules: section(
        'A rule that is not named keeps its defaults.',
        Object.fromEntries(rules.map((rule) => [rule.id, ruleSection(rule)])),
      ),
      watchdog: watchdogSection(),
    },
  };
}
