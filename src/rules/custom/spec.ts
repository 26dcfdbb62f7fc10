// A custom rule as it is written: the spec of a ValidatingAdmissionPolicy, with an id, an action and lookups.
import type { LabelSelector } from '../../kube/kinds.ts';
import { ACTIONS, type Action } from '../finding.ts';
import { flag, NAME, section, text } from '../shared/options.ts';
import { selector } from '../shared/selector-schema.ts';

/** The HTTP status of each `reason`. */
export const STATUS_CODES = { Unauthorized: 401, Forbidden: 403, RequestEntityTooLarge: 413, Invalid: 422 } as const;

export interface ResourceRule {
  readonly apiGroups: readonly string[];
  readonly apiVersions: readonly string[];
  readonly operations: readonly string[];
  readonly resources: readonly string[];
  readonly resourceNames?: readonly string[];
  readonly scope?: 'Cluster' | 'Namespaced' | '*';
}

export interface MatchConstraints {
  readonly resourceRules: readonly ResourceRule[];
  readonly excludeResourceRules?: readonly ResourceRule[];
  readonly namespaceSelector?: LabelSelector;
  readonly objectSelector?: LabelSelector;
  readonly matchPolicy?: 'Equivalent' | 'Exact';
}

export interface NamedExpression {
  readonly name: string;
  readonly expression: string;
}

export interface Validation {
  readonly expression: string;
  readonly message?: string;
  readonly messageExpression?: string;
  readonly reason?: keyof typeof STATUS_CODES;
}

export interface LookupSpec {
  readonly apiVersion: string;
  readonly kind: string;
  readonly resource?: string;
  readonly scope?: 'Cluster' | 'Namespaced';
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly name?: string;
  readonly nameExpression?: string;
  readonly labelSelector?: LabelSelector;
  readonly labelsExpression?: string;
}

export interface CustomRuleSpec {
  readonly id: string;
  readonly description?: string;
  readonly fix?: string;
  readonly action?: Action;
  readonly denyAutomation?: boolean;
  readonly failurePolicy?: 'Ignore' | 'Fail';
  readonly matchConstraints: MatchConstraints;
  readonly matchConditions?: readonly NamedExpression[];
  readonly lookups?: Readonly<Record<string, LookupSpec>>;
  readonly variables?: readonly NamedExpression[];
  readonly validations: readonly Validation[];
}

/** One place where an expression reads a variable, such as `now` or `variables.owner`. */
export interface VariableUse {
  readonly name: string;
  readonly source: string;
  /** In `source`, of the last part of the name. */
  readonly offset: number;
}

const MAX_RULES = 200;
const MAX_LOOKUPS = 8;
/** The API server's own limit on match conditions. */
const MAX_ENTRIES = 64;

function shaped(title: string, pattern: string): object {
  return { type: 'string', title, pattern };
}

function listOf(description: string, items: object, minItems = 1): object {
  return { description, type: 'array', items, minItems, maxItems: MAX_ENTRIES };
}

const LABEL = shaped('a name of up to 63 lower-case letters, digits and -', '^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$');
const PLURAL = '[a-z][a-z0-9-]*';
const VERSION = '[a-z][a-z0-9]*';

const RESOURCE_RULE = section(
  'Requests, by what they act on. * matches all.',
  {
    apiGroups: listOf('"" is the core group.', shaped('an API group with no version, or *', '^([a-z0-9.-]*|\\*)$')),
    apiVersions: listOf('Versions of those groups.', shaped('a version such as v1, or *', `^(${VERSION}|\\*)$`)),
    operations: listOf('What the request does.', { enum: ['CREATE', 'UPDATE', 'DELETE', 'CONNECT', '*'] }),
    resources: listOf(
      '* leaves out subresources, and */* includes them.',
      shaped('a plural in lower case, such as pods or pods/eviction, or *', `^(${PLURAL}|\\*)(/(${PLURAL}|\\*))?$`),
    ),
    resourceNames: { description: 'Only the objects with these names.', type: 'array', items: NAME },
    scope: { enum: ['Cluster', 'Namespaced', '*'] },
  },
  { required: ['apiGroups', 'apiVersions', 'operations', 'resources'] },
);

const MATCH_CONSTRAINTS = section(
  'The requests that the rule judges.',
  {
    resourceRules: listOf('One of these must match.', RESOURCE_RULE),
    excludeResourceRules: listOf('None of these may match.', RESOURCE_RULE, 0),
    namespaceSelector: selector("Selects on the namespace's labels. It does not apply to cluster-scoped objects."),
    objectSelector: selector('Selects on the labels of the new object, or of the old one.'),
    matchPolicy: { enum: ['Equivalent', 'Exact'], default: 'Equivalent' },
  },
  { required: ['resourceRules'] },
);

const LOOKUP = section(
  'Other objects to read. With a name it gives that object or null, and otherwise a list.',
  {
    apiVersion: shaped('an API version, such as v1 or apps/v1', `^([a-z0-9.-]+/)?${VERSION}$`),
    kind: shaped('a kind, such as KafkaTopic', '^[A-Z][A-Za-z0-9]*$'),
    resource: { ...shaped('a plural in lower case', `^${PLURAL}$`), description: 'Needed if it is irregular.' },
    scope: { description: 'Needed for a custom kind that is cluster-scoped.', enum: ['Cluster', 'Namespaced'] },
    namespace: { ...LABEL, description: "The default is the request's namespace." },
    allNamespaces: flag('List in every namespace.', false),
    name: text('The name of one object.', NAME),
    nameExpression: text('CEL that gives that name.', NAME),
    labelSelector: selector('List only objects with these labels.'),
    labelsExpression: text('CEL that gives a map of labels that the objects must have.', NAME),
  },
  { required: ['apiVersion', 'kind'] },
);

const VALIDATION = section(
  'A request for which the expression is false gets a finding.',
  {
    expression: text('CEL that gives true or false.', NAME),
    message: text('What the finding says.'),
    messageExpression: text('CEL that gives the message.', NAME),
    reason: { description: 'The status of a denial.', enum: Object.keys(STATUS_CODES), default: 'Forbidden' },
  },
  { required: ['expression'] },
);

const IDENTIFIER = shaped('a name of letters, digits and _', '^[A-Za-z_][A-Za-z0-9_]*$');

function named(name: object): object {
  return section('CEL with a name.', { name, expression: NAME }, { required: ['name', 'expression'] });
}

/** The keys that every rule has. */
export function actionKeys(action: Action | undefined, denyAutomation: boolean | undefined): object {
  return {
    action: {
      description: 'YAML 1.1 reads a bare off as false, so false means off.',
      enum: [...ACTIONS, false],
      default: action,
    },
    denyAutomation: flag('Deny automation too. Otherwise it is only warned.', denyAutomation),
  };
}

export const CUSTOM_RULES_SCHEMA = {
  description: 'Your own rules, in CEL. Each has the fields of a ValidatingAdmissionPolicy.',
  type: 'array',
  maxItems: MAX_RULES,
  items: section(
    'One rule.',
    {
      id: shaped(
        'a name of up to 63 lower-case letters, digits and -, that starts with a letter',
        '^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$',
      ),
      description: text('What the rule is for.'),
      fix: text('What to do instead. It follows each message.'),
      ...actionKeys('warn', false),
      failurePolicy: { description: 'It changes nothing: an error always warns.', enum: ['Ignore', 'Fail'] },
      matchConstraints: MATCH_CONSTRAINTS,
      matchConditions: listOf('The rule is skipped if one of these is false.', named(NAME), 0),
      lookups: {
        description: 'Expressions read each as lookups.NAME.',
        type: 'object',
        maxProperties: MAX_LOOKUPS,
        propertyNames: IDENTIFIER,
        additionalProperties: LOOKUP,
      },
      variables: { ...listOf('Later expressions read each as variables.NAME.', named(IDENTIFIER), 0), maxItems: 256 },
      validations: listOf('Each must be true.', VALIDATION),
    },
    { required: ['id', 'matchConstraints', 'validations'] },
  ),
};
