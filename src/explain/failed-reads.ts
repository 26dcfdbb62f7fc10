import type { FailedRead } from '../kube/failed-read.ts';
import { groupBy, unique } from '../util/collections.ts';
import { listNames, sanitize, truncate } from '../util/text.ts';

const MAX_LINES = 6;
const MAX_NAMED = 5;
const LONGEST_REASON = 200;

const ACTIONS = {
  get: 'read',
  list: 'list',
  'dry-run': 'dry-run the removal of',
  'dry-run-eviction': 'dry-run the eviction of',
} as const;

function targetOf({ resource = '', name }: FailedRead): string {
  if (resource === 'pods/log') return `the log of pod/${name}`;
  return name ? `${resource}/${name}` : resource;
}

function sentenceFor(alike: readonly FailedRead[]): string {
  const { verb, reason } = alike[0] as FailedRead;
  const because = truncate(reason, LONGEST_REASON).replace(/\.$/, '');
  if (verb === 'discover') return `Discovery is incomplete: ${because}.`;
  const targets = unique(alike.map(targetOf));
  const [namespace, ...others] = unique(alike.map((each) => each.namespace));
  const where = namespace && others.length === 0 ? ` in namespace ${namespace}` : '';
  const hint = verb.startsWith('dry-run') ? ' Use --no-probe to skip dry runs.' : '';
  return `Could not ${ACTIONS[verb]} ${listNames(targets, MAX_NAMED)}${where}: ${because}.${hint}`;
}

/** One sentence for each verb and reason. Errors come before RBAC refusals, which the user already expects. */
export function describeFailedReads(failures: readonly FailedRead[]): string[] {
  const ordered = failures.toSorted((a, b) => Number(a.forbidden) - Number(b.forbidden));
  const groups = [...groupBy(ordered, ({ verb, reason }) => `${verb} ${reason}`).values()];
  const left = groups.slice(MAX_LINES).flat().length;
  const sentences = groups.slice(0, MAX_LINES).map((alike) => sanitize(sentenceFor(alike)));
  return left > 0 ? [...sentences, `${left} more reads failed. Use -o json to list them.`] : sentences;
}
