// The policy's `workloads`: its schema, and what a schema cannot say about it.
import { KINDS, kindOf } from '../kube/kinds.ts';
import { type WorkloadEntry, WorkloadTable } from '../kube/pods/workload-table.ts';
import { unique } from '../util/collections.ts';
import type { PolicyFile } from './format.ts';
import type { PolicyProblem } from './validate.ts';

const KEY = '[A-Za-z_][A-Za-z0-9_-]*';

export const PATTERNS = {
  group: '^[a-z0-9-]+(\\.[a-z0-9-]+)+$',
  kind: '^[A-Z][A-Za-z0-9]*$',
  resource: '^[a-z][a-z0-9-]*$',
  path: `^${KEY}(\\.${KEY})*$`,
} as const;

/** Each completes "must be ...". */
export const PATTERN_NAMES: Readonly<Record<string, string>> = {
  [PATTERNS.group]: 'a custom API group with no version, such as example.com',
  [PATTERNS.kind]: 'a kind, such as Worker',
  [PATTERNS.resource]: 'a plural in lower case, such as workers',
  [PATTERNS.path]: 'keys with a dot between each two, such as spec.template',
};

const text = (description: string, pattern: string): object => ({ description, type: 'string', pattern });

export const WORKLOADS_SCHEMA = {
  description: 'Custom kinds that own pods. They are added to the built-in table, or replace its values.',
  type: 'array',
  items: {
    type: 'object',
    additionalProperties: false,
    required: ['group', 'kind', 'resource'],
    properties: {
      group: text('The API group.', PATTERNS.group),
      kind: text('The kind.', PATTERNS.kind),
      resource: text('Its plural, as kubectl api-resources prints it.', PATTERNS.resource),
      exclusive: {
        description:
          'Whether a second copy of its pod must not overlap it. It is true for a kind that is not built in.',
        type: 'boolean',
      },
      podTemplate: text('The path of its pod template.', PATTERNS.path),
      gracePeriod: text("The path of its pods' grace period, in seconds.", PATTERNS.path),
    },
  },
};

/** The kinds that an override can match. */
export function matchableKinds(entries: readonly WorkloadEntry[] = []): string[] {
  const own = Object.keys(KINDS).filter((kind) => kind !== 'APIResource');
  return unique([...own, ...new WorkloadTable(entries).all.map(({ kind }) => kind)]);
}

const BUILT_IN = new WorkloadTable();

function mistakeIn(entry: WorkloadEntry): [key: keyof WorkloadEntry, text: string] | undefined {
  const { group, kind, resource, podTemplate = '' } = entry;
  const type = { apiVersion: `${group}/v1`, kind };
  if (kindOf(type)) return ['kind', `${kind}.${group} is not a custom kind`];
  const known = BUILT_IN.of(type) ?? BUILT_IN.forRequest(entry);
  if (known && known.kind !== kind) return ['kind', `must be ${known.kind}, the kind of ${resource}.${group}`];
  if (known && known.resource !== resource) return ['resource', `must be ${known.resource}, the plural of ${kind}`];
  return /template\.spec$/i.test(podTemplate)
    ? ['podTemplate', `must be the template, not its spec; did you mean "${podTemplate.slice(0, -5)}"?`]
    : undefined;
}

/** A kind may be listed once in the whole policy, so that no file quietly undoes what another says of it. */
export function workloadProblems({ workloads = [] }: PolicyFile, whole: PolicyFile): PolicyProblem[] {
  const all = whole.workloads ?? [];
  const start = workloads[0] ? all.indexOf(workloads[0]) : 0;
  return workloads.flatMap((entry, index): PolicyProblem[] => {
    const { group, kind, resource } = entry;
    const first = all.findIndex((each) => each.group === group && (each.kind === kind || each.resource === resource));
    if (first < start + index) {
      const what = all[first]?.kind === kind ? kind : resource;
      const where = first < start ? 'an earlier file or document' : `workloads[${first - start}]`;
      return [{ path: ['workloads', index], text: `${what}.${group} is repeated: ${where} has it already` }];
    }
    const [key, text] = mistakeIn(entry) ?? [];
    return key && text ? [{ path: ['workloads', index, key], text }] : [];
  });
}
