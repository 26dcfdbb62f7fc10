import { POD_CAUSES } from '../diagnosis/types.ts';
import { actionKeys, CUSTOM_RULES_SCHEMA } from '../rules/custom/spec.ts';
import { MODES } from '../rules/finding.ts';
import { RULES } from '../rules/index.ts';
import { flag, integer, NAME, section, text } from '../rules/shared/options.ts';
import { selector } from '../rules/shared/selector-schema.ts';
import { DURATION_PATTERN } from '../util/time.ts';
import { API_VERSION, NOTIFY_FORMATS } from './format.ts';
import { DEFAULT_MODE, WATCHDOG_DEFAULTS } from './settings.ts';
import { matchableKinds, WORKLOADS_SCHEMA } from './workloads.ts';

/** Where there is a `pattern`, the `title` completes "must be ..." in the error. */
type Schema = Record<string, unknown>;

/** No pod with one of these causes is ever safe to remove, or stuck. */
const NEVER_REMOVED = ['not-terminating', 'mirror-pod', 'admission-blocked', 'finalizer', 'within-grace'];

/** A name that no namespace can have, such as `a, b` in one string, would silently match nothing. */
const NAMESPACE = { type: 'string', title: 'a name of lower-case letters, digits, - and *', pattern: '^[a-z0-9*-]+$' };

function duration(description: string, fallback?: string): Schema {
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

function rulesSection(customIds: readonly string[] | undefined): Schema {
  const custom = section('A custom rule.', actionKeys(undefined, undefined));
  const rules = [
    ...(customIds ?? []).map((id) => [id, custom]),
    ...RULES.map(({ id, summary, action, denyAutomation = false, options }) => [
      id,
      section(summary, { ...actionKeys(action, denyAutomation), ...options }),
    ]),
  ];
  const additionalProperties = customIds ? false : custom;
  return section('A rule that is not named keeps its defaults.', Object.fromEntries(rules), { additionalProperties });
}

/** In a document with no custom rule, every rule that is named is a built-in one. */
function builtInUnlessListed(): Schema {
  const layer = (more = {}): Schema => {
    const rules = { type: 'object', propertyNames: { enum: RULES.map(({ id }) => id) } };
    return { type: 'object', properties: { rules, ...more } };
  };
  return { if: { required: ['customRules'] }, else: layer({ overrides: { type: 'array', items: layer() } }) };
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
  contact: text('Ends every denial, such as "Ask in #platform."', { maxLength: 200 }),
  breakGlass: section(
    'Whether the graceguard.dev/allow annotation bypasses a rule: true, false, or the limits under which it does.',
    {
      maxDuration: duration('How far ahead graceguard.dev/allow-until may be. It makes that annotation required.'),
      requireReason: flag('Require the annotation graceguard.dev/allow-reason.', false),
    },
    { type: ['object', 'boolean'], default: true },
  ),
  events: flag('Record findings as Events. Unless set, it is off in audit mode.', undefined),
  rules: { $ref: '#/definitions/rules' },
  watchdog: { $ref: '#/definitions/watchdog' },
};

const EXPIRES = text('Its last day in UTC, or an RFC 3339 time.');

function matchSection(kinds: string): Schema {
  return section('Where it applies. Every key given must match; users and groups count as one.', {
    namespaces: { ...names('Namespace', 1), items: NAMESPACE },
    kinds: {
      description: kinds,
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
}

function overrideSection(): Schema {
  const match = matchSection(
    'The kinds of object acted on. For a scale or an eviction, that is the workload or the pod.',
  );
  const reason = text('Why it is needed.');
  return section('An exception.', { match, reason, expires: EXPIRES, ...LAYER }, { required: ['match'] });
}

function protectSection(): Schema {
  const properties = {
    match: matchSection('The kinds to protect. Give a custom kind with its API group, as Kafka.kafka.strimzi.io.'),
    reason: text('Why they are protected. A denial quotes it.'),
    starts: text('Its first day in UTC, or an RFC 3339 time.'),
    expires: EXPIRES,
  };
  return section('Objects that may not be deleted.', properties, { required: ['match'] });
}

/**
 * The JSON Schema of a policy file. The loader knows the `customIds` of all the files, and the schema that
 * `npm run generate` publishes in policies/ does not.
 */
export function policySchema(customIds?: readonly string[]): Schema {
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
    protect: { description: 'For the rule deletion-protection.', type: 'array', items: protectSection() },
    customRules: CUSTOM_RULES_SCHEMA,
    overrides: { description: 'Merged key by key, in order.', type: 'array', items: overrideSection() },
  };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'graceguard policy',
    ...section('What graceguard warns about, denies and removes.', properties, { required: ['apiVersion', 'kind'] }),
    ...(!customIds && { allOf: [builtInUnlessListed()] }),
    definitions: { rules: rulesSection(customIds), watchdog: watchdogSection() },
  };
}
