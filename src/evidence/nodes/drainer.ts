// What the program that drains a node says about its own failure.

import { controllerOf, isTerminating, type Node, nameOf, type Pod } from '../../kube/kinds.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { parseTime } from '../../util/time.ts';
import type { ReportedError } from '../objects/reported-errors.ts';
import { loggedErrors } from '../pods/logged-errors.ts';
import type { Reader } from '../reader.ts';

export interface FailedDrainer {
  readonly pod: Pod;
  readonly error: ReportedError;
}

const MAINTENANCE = /drain|cordon|upgrade|reboot|maintenance/;

/** A static pod is named after its node too, but the Node owns it. */
function isDrainerOf(node: Node, pod: Pod): boolean {
  const name = nameOf(node);
  const isForNode = `-${nameOf(pod)}-`.includes(`-${name}-`) || Object.values(pod.metadata.labels ?? {}).includes(name);
  const names = [nameOf(pod), ...statusesOf(pod).map((each) => each.name ?? '')];
  const runsOnce = (controllerOf(pod)?.kind ?? 'Job') === 'Job';
  return isForNode && runsOnce && !isTerminating(pod) && names.some((each) => MAINTENANCE.test(each));
}

function failedAt(pod: Pod): number | undefined {
  const ends = statusesOf(pod).map(({ state, lastState }) => (state?.waiting ? lastState : state)?.terminated);
  return parseTime(ends.find((each) => each?.exitCode)?.finishedAt);
}

/** The latest attempt that has ended decides. One that failed before the cordon belongs to an earlier drain. */
export async function gatherFailedDrainer(
  node: Node,
  pods: readonly Pod[],
  cordonedAt: number | undefined,
  reader: Reader,
): Promise<FailedDrainer | undefined> {
  const createdAt = ({ metadata }: Pod): number => parseTime(metadata.creationTimestamp) ?? 0;
  const pod = pods
    .filter((each) => isDrainerOf(node, each))
    .sort((a, b) => createdAt(b) - createdAt(a))
    .find((each) => each.status?.phase === 'Succeeded' || failedAt(each) !== undefined);
  if (!pod || (failedAt(pod) ?? -1) < (cordonedAt ?? 0)) return undefined;
  const [error] = await loggedErrors({ object: pod, writers: [pod], since: createdAt(pod) }, reader);
  return error && !error.normal ? { pod, error } : undefined;
}
