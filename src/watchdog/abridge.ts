// Keeps what the watchdog holds of each object small, however large the object is. The gate reads objects whole.

import { SELECTED_NODE } from '../evidence/pods/pods-of.ts';
import type { Diagnosis, Step } from '../explain/explanation.ts';
import type { KubeObject } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { DRAIN_ANNOTATIONS } from '../kube/nodes/drain.ts';
import { MIRROR_ANNOTATION } from '../kube/pods/pod.ts';
import { BEING_CREATED, BEING_DELETED } from '../kube/storage/snapshots.ts';
import { PROVISIONER_ANNOTATIONS } from '../kube/storage/volumes.ts';
import type { Policy } from '../policy/policy.ts';
import type { Labels } from '../util/prune.ts';
import { truncate } from '../util/text.ts';

const MOST_DOWN = 20;
// Sizes are in characters of JSON.
const LONGEST_TEXT = 4096;
const LONGEST_SUMMARY = 2000;
const LARGEST_STEPS = 8192;
const LARGEST_KEPT = 16 * 1024;
/** For all the objects over LARGEST_KEPT in the lists of one sweep. */
const OVERSIZE_BUDGET = 32 * 1024 * 1024;

const READ_ANNOTATIONS = new Set<string>([
  ...Object.values(ANNOTATIONS),
  MIRROR_ANNOTATION,
  SELECTED_NODE,
  BEING_CREATED,
  BEING_DELETED,
  ...PROVISIONER_ANNOTATIONS,
  ...DRAIN_ANNOTATIONS,
]);

export function labelKeysOf(policy: Policy): ReadonlySet<string> {
  const selectors = (policy.file.overrides ?? []).flatMap(({ match }) => [
    match.objectSelector,
    match.namespaceSelector,
  ]);
  return new Set(
    selectors.flatMap(({ matchLabels = {}, matchExpressions = [] } = {}) => [
      ...Object.keys(matchLabels),
      ...matchExpressions.flatMap(({ key }) => key ?? []),
    ]),
  );
}

function only(map: Labels, keys: ReadonlySet<string>): Labels {
  return Object.fromEntries(Object.entries(map).filter(([key]) => keys.has(key)));
}

/** A Node keeps its labels and annotations, since any of them can be a reboot signal or meet a pod's selector. */
export function abridged<T extends KubeObject>(object: T, policy: Policy): T {
  const isNode = object.kind === 'Node';
  // Going through JSON also copies each cut string, which would otherwise keep the whole one alive.
  const text = JSON.stringify(object, (key, value: unknown) => {
    if (typeof value === 'string') return truncate(value, LONGEST_TEXT);
    if (isNode) return value;
    if (key === 'annotations') return only(value as Labels, READ_ANNOTATIONS);
    const large = key === 'labels' && JSON.stringify(value).length > LONGEST_TEXT;
    return large ? only(value as Labels, labelKeysOf(policy)) : value;
  });
  return JSON.parse(text);
}

export function isSmall(object: KubeObject): boolean {
  return JSON.stringify(object).length <= LARGEST_KEPT;
}

/** Abridges what one sweep lists. It throws, which cuts a list short, once too much has stayed large all the same. */
export function listAbridger(policy: Policy): <T extends KubeObject>(object: T) => T {
  let spent = 0;
  return (object) => {
    const short = abridged(object, policy);
    const size = JSON.stringify(short).length;
    if (size <= LARGEST_KEPT) return short;
    spent += size;
    if (spent > OVERSIZE_BUDGET) throw new Error('too many objects are very large');
    return short;
  };
}

/** Drops only whole steps at the end: a step can depend on an earlier one, and a command cannot be cut. */
function firstSteps(steps: readonly Step[]): Step[] {
  return steps.filter((_, index) => JSON.stringify(steps.slice(0, index + 1)).length <= LARGEST_STEPS);
}

/** What reports and messages use of a diagnosis, sharing no memory with the objects that it quotes. */
export function gistOf(diagnosis: Diagnosis): Diagnosis {
  return structuredClone({
    ...diagnosis,
    summary: truncate(diagnosis.summary, LONGEST_SUMMARY),
    verdict: truncate(diagnosis.verdict, LONGEST_SUMMARY),
    evidence: [],
    controller: undefined,
    down: diagnosis.down?.slice(0, MOST_DOWN) ?? [],
    nextSteps: firstSteps(diagnosis.nextSteps),
  });
}
