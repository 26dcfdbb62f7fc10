import { KINDS, kindOf } from '../kube/kinds.ts';
import { type WorkloadEntry, WorkloadTable } from '../kube/pods/workload-table.ts';
import { flag, section, text } from '../rules/shared/options.ts';
import { unique } from '../util/collections.ts';
import type { PolicyFile } from './format.ts';
import type { PolicyProblem } from './validate.ts';

const BUILT_IN = new WorkloadTable();
const KEY = '[A-Za-z_][A-Za-z0-9_-]*';

const PATH = { title: 'a dotted path, such as spec.template', pattern: `^${KEY}(\\.${KEY})*$` };

export const WORKLOADS_SCHEMA = {
  description: 'Custom kinds that own pods. They are added to the built-in table, or replace its values.',
  type: 'array',
  items: section(
    'One kind.',
    {
      group: text('The API group.', {
        title: 'a custom API group with no version, such as example.com',
        pattern: '^[a-z0-9-]+(\\.[a-z0-9-]+)+$',
      }),
      kind: text('The kind.', { title: 'a kind, such as Worker', pattern: '^[A-Z][A-Za-z0-9]*$' }),
      resource: text('Its plural, as kubectl api-resources prints it.', {
        title: 'a plural in lower case, such as workers',
        pattern: '^[a-z][a-z0-9-]*$',
      }),
      exclusive: flag(
        'Whether two copies of a pod must never run at once. For a new kind, the default is true.',
        undefined,
      ),
      podTemplate: text('The path of its pod template.', PATH),
      gracePeriod: text("The path of its pods' grace period, in seconds.", PATH),
    },
    { required: ['group', 'kind', 'resource'] },
  ),
};

export function matchableKinds(workloads = BUILT_IN): string[] {
  const own = Object.keys(KINDS).filter((kind) => kind !== 'APIResource');
  return unique([...own, ...workloads.all.map(({ kind }) => kind)]);
}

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
      return [{ path: ['workloads', index], text: `${what}.${group} is repeated: it is already in ${where}` }];
    }
    const [key, text] = mistakeIn(entry) ?? [];
    return key && text ? [{ path: ['workloads', index, key], text }] : [];
  });
}
