// A pod that cannot start because of a PVC, the scheduler, or a plugin on its node.

import { isNodeDown } from '../../evidence/nodes/node-facts.ts';
import { isTimeout } from '../../evidence/plugins/faults.ts';
import { isPluginDown } from '../../evidence/plugins/faulty.ts';
import type { Setup } from '../../evidence/workloads/setup.ts';
import type { ClaimUse, StartFacts } from '../../evidence/workloads/start.ts';
import { type Attachment, type Claim, controllerOf, isTerminating, type Pod } from '../../kube/kinds.ts';
import { objectIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { type Blocker, type Edge, edgesTo, isPending, type WaitGraph } from '../blocker.ts';
import { type RootError, rootErrorOf } from '../errors.ts';
import { obstacleOf } from './placement.ts';
import { outdatedPodOf } from './workload.ts';

export interface ClaimProblem {
  readonly use: ClaimUse;
  /** Only `gone` and `lost-node` offer a delete. */
  readonly code:
    | 'gone'
    | 'unread'
    | 'terminating'
    | 'lost-node'
    | 'cordoned-node'
    | 'in-use'
    | 'attached'
    | 'attach-failed';
  /** Without any, the problem does not end by itself. */
  readonly waitsFor?: readonly (Pod | Claim | Attachment)[];
  readonly usedBy?: Pod;
}

export interface StartBlocker extends Blocker {
  readonly problems: readonly ClaimProblem[];
  /** Its StatefulSet has a newer template, and does not replace the pod. */
  readonly isOutdated?: boolean;
  /** The PVCs that it waits for, and that get no PV. */
  readonly unbound?: readonly string[];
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
  if (use.cordonedNode) return { use, code: 'cordoned-node' };
  if (use.failing) return { use, code: 'attach-failed', waitsFor: [use.failing] };
  const running = rivals.find((each) => !isTerminating(each.pod) && !(each.node && isNodeDown(each.node)));
  if (running) return { use, code: 'in-use', usedBy: running.pod };
  const waitsFor = attachments.length > 0 ? attachments : others;
  return waitsFor.length > 0 ? { use, code: 'attached', waitsFor } : undefined;
}

function problemsOf(facts: StartFacts): ClaimProblem[] {
  return facts.claims.flatMap((use) => problemWith(use, facts) ?? []);
}

function podsInTheWay({ placement }: StartFacts): readonly Pod[] {
  const obstacle = placement && obstacleOf(placement);
  return obstacle?.code === 'terminating' ? obstacle.pods : [];
}

export function edgesOfStart(facts: StartFacts): Edge[] {
  const problems = problemsOf(facts);
  if (problems.length === 0) return [...edgesTo('pod', podsInTheWay(facts)), ...edgesTo('volume', facts.unbound ?? [])];
  return problems.flatMap(({ waitsFor = [] }) => edgesTo('volume', waitsFor));
}

/** An Event is surer to be about this pod than a line of a log, unless it gives no reason or the plugin is down. */
function errorOfSetup({ event, plugin, logged = [] }: Setup): RootError | undefined {
  const isTelling = event && !isTimeout(event.message) && !(plugin && isPluginDown(plugin));
  const error = isTelling ? event : (logged.find(({ normal }) => !normal) ?? event);
  return error && rootErrorOf(error);
}

/** Undefined if neither a PVC, nor the scheduler, nor a plugin blocks the pod. */
export function diagnoseStart(facts: StartFacts, heldBy: readonly WaitGraph[]): StartBlocker | undefined {
  const { pod, placement, setup } = facts;
  const problems = problemsOf(facts);
  const waiting = {
    cause: 'replacement-waits',
    since: parseTime(pod.metadata.creationTimestamp) ?? 0,
    heldBy,
    problems,
  } as const;
  if (problems.length === 0 && facts.set && outdatedPodOf(facts.set, [pod])) return { ...waiting, isOutdated: true };
  if (problems.length === 0) {
    const awaited = heldBy.filter(isPending);
    const unbound = awaited.flatMap(({ diagnosis: { kind, name } }) => (kind === 'Pod' ? [] : name));
    if (placement || unbound.length > 0) return { ...waiting, heldBy: awaited, onlyWaits: awaited.length > 0, unbound };
    return setup && { ...waiting, error: errorOfSetup(setup) };
  }
  const onlyWaits = problems.every(({ waitsFor }) => waitsFor?.length);
  return onlyWaits && heldBy.length === 0 ? undefined : { ...waiting, onlyWaits };
}
