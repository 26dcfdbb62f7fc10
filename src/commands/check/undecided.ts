import { targetOf } from '../../kube/admission/request.ts';
import { kubectl, pluginCommand } from '../../kube/kubectl.ts';
import { groupBy } from '../../util/collections.ts';
import { plural, sanitize } from '../../util/text.ts';
import type { Undecided } from './check.ts';

function whatToPass(undecided: Undecided): string {
  const { namespace } = undecided.request;
  if (undecided.needs === 'namespace-labels')
    return (
      `An override has a namespaceSelector, and the labels of namespace ${namespace} are unknown. ` +
      'Add its Namespace manifest to the files, or pass --state with the output of: ' +
      kubectl(undefined, 'get', 'namespaces', '-o', 'json')
    );
  const needed = undecided.resources.join(', ') || 'the cluster';
  return (
    `Rule ${undecided.rules.join(', ')} needs to read ${needed}. ` +
    `Pass --state with the output of: ${pluginCommand(undefined, 'dump', '-A')}`
  );
}

/** One line for each thing that is missing, however many objects need it. */
export function undecidedLines(all: readonly Undecided[]): string[] {
  return [...groupBy(all, whatToPass)].map(([advice, alike]) => {
    const { place, request } = alike[0] as Undecided;
    const others = alike.length > 1 ? ` and ${plural(alike.length - 1, 'more object')}` : '';
    return sanitize(`${place}: cannot decide on ${request.kind} ${targetOf(request)}${others}. ${advice}`);
  });
}
