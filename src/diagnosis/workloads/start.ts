// A pod that cannot start because of one of its PVCs.

import { isNodeDown } from '../../evidence/nodes/node-facts.ts';
import type { ClaimUse, StartFacts } from '../../evidence/workloads/start.ts';
import { type Attachment, type Claim, controllerOf, isTerminating, type Pod } from '../../kube/kinds.ts';
import { objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { type Blocker, type Edge, edgesTo, type WaitGraph } from '../blocker.ts';

export interface ClaimProblem {
  readonly use: ClaimUse;
  /** Only `gone` and `lost-node` offer a delete. */
  readonly code: 'gone' | 'unread' | 'terminating' | 'lost-node' | 'in-use' | 'attached';
  /** Without any, the problem does not end by itself. */
  readonly waitsFor?: readonly (Pod | Claim | Attachment)[];
  readonly usedBy?: Pod;
}

export interface StartBlocker extends Blocker {
  readonly problems: readonly ClaimProblem[];
}

function problemWith(use: ClaimUse, { pod, errors }: StartFacts): ClaimProblem | undefined {
  const { name, lostNode, attachments = [], rivals = [] } = use;
  const [claim, others] = [objectIn(use.claim), rivals.map((each) => each.pod)];
  const reports = (text: string): boolean => errors.some(({ message }) => message.includes(text));
  if (!claim) {
    // A StatefulSet creates a PVC only with its pod. A pod created while the old PVC was Terminating gets none.
    if (controllerOf(pod)?.kind === 'StatefulSet' && reports(`"${name}" not found`)) return { use, code: 'gone' };
    return reports('Multi-Attach') ? { use, code: 'unread', waitsFor: others.filter(isTerminating) } : undefined;
  }
  if (isTerminating(claim)) return { use, code: 'terminating', waitsFor: [claim] };
  if (lostNode) return { use, code: 'lost-node' };
  const running = rivals.find((each) => !isTerminating(each.pod) && !(each.node && isNodeDown(each.node)));
  if (running) return { use, code: 'in-use', usedBy: running.pod };
  const waitsFor = attachments.length > 0 ? attachments : others;
  return waitsFor.length > 0 ? { use, code: 'attached', waitsFor } : undefined;
}

function problemsOf(facts: StartFacts): ClaimProblem[] {
  return facts.claims.flatMap((use) => problemWith(use, facts) ?? []);
}

export function edgesOfStart(facts: StartFacts): Edge[] {
  return problemsOf(facts).flatMap(({ waitsFor = [] }) => edgesTo('volume', waitsFor));
}

/** Undefined if no PVC blocks the pod. */
export function diagnoseStart(facts: StartFacts, heldBy: readonly WaitGraph[]): StartBlocker | undefined {
  const problems = problemsOf(facts);
  const onlyWaits = problems.every(({ waitsFor }) => waitsFor?.length);
  if (onlyWaits && heldBy.length === 0) return undefined;
  const since = parseTime(facts.pod.metadata.creationTimestamp) ?? 0;
  return { cause: 'replacement-waits', since, onlyWaits, heldBy, problems };
}
