// Adds to a guess what is wrong around the pod.

import { reportedEnd } from '../../diagnosis/pods/containers.ts';
import type { Situation } from '../../diagnosis/pods/situation.ts';
import { healthOf } from '../../evidence/controllers/runners.ts';
import { isBusyMount } from '../../evidence/plugins/faults.ts';
import type { Neighbours } from '../../evidence/plugins/neighbours.ts';
import { isNetworkAgent } from '../../evidence/plugins/node-plugin.ts';
import { controllerOf, fullName, type Pod } from '../../kube/kinds.ts';
import { listNames } from '../../util/text.ts';
import type { CauseExplanation } from '../causes/index.ts';
import { type Step, step } from '../explanation.ts';
import { evidenceAbout, quoteErrors } from '../phrases.ts';
import { freeMount, fromNode, type Note } from '../pods/phrases.ts';

function describeUnready(pod: Pod): Note {
  const where = pod.spec?.nodeName ? ` on ${pod.spec.nodeName}` : '';
  return evidenceAbout(pod, `Pod ${fullName(pod)}${where} ${healthOf(pod, []).text}.`);
}

function leadOf({ pod }: Situation, { servers, witness, down }: Neighbours): readonly [string, Step] | undefined {
  const [server] = servers;
  if (server) {
    const fix =
      `Get ${listNames(servers.map(fullName))} Ready again, and check that ${server.spec?.nodeName ?? 'its node'} ` +
      'serves the volume, for example that its NFS server has started. ' +
      'Only if it is gone for good, detach the mounts with "umount -f -l". Unwritten data is lost.';
    return ["A server of the pod's storage is down, so the pod probably waits for I/O.", step('repair', fix)];
  }
  if (witness) {
    const name = fullName(witness.pod);
    const fix = `Fix the error that ${name} logs. If it names nothing to fix, upgrade or roll back that DaemonSet.`;
    return [`The node's agent ${name} logs an error about this pod.`, step('repair', fix)];
  }
  const agent = reportedEnd(pod) !== undefined && !pod.spec?.hostNetwork && down.find(isNetworkAgent);
  if (!agent) return undefined;
  const fix = `Get ${fullName(agent)} Ready again. The runtime needs it to remove the pod's sandbox.`;
  return ["The node's network plugin is down.", step('repair', fix)];
}

/** `isGuess` is false where the pod's own error names its cause. */
export function withNeighbours(
  given: CauseExplanation,
  situation: Situation,
  neighbours: Neighbours,
  isGuess: boolean,
): CauseExplanation {
  const { down, holders, stuck, servers, nodeErrors, witness } = neighbours;
  const { nodeName, kill } = situation;
  const [holder] = holders;
  if (holder && isBusyMount(kill?.message ?? '')) {
    const text = `Pod ${listNames(holders.map(fullName))} mounts the host's folders without mount propagation.`;
    const owners = holders.map((each) => `${each.metadata.namespace}/${(controllerOf(each) ?? each.metadata).name}`);
    const steps = given.steps.with(0, freeMount(situation, listNames(owners)));
    return { ...given, evidence: [...given.evidence, evidenceAbout(holder, text)], steps };
  }
  if (!isGuess) {
    const unnamed = down.filter((each) => !given.summary.includes(fullName(each)));
    return { ...given, evidence: [...given.evidence, ...unnamed.slice(0, 3).map(describeUnready)] };
  }
  const [cause, fix] = leadOf(situation, neighbours) ?? [];
  const alike = `Other pods on ${nodeName} are stuck too, so the fault may be the node's: ${listNames(stuck.map(fullName))}.`;
  return {
    ...given,
    summary: cause ? `${given.summary} ${cause}` : given.summary,
    evidence: [
      ...given.evidence,
      ...quoteErrors(witness ? [witness.error] : [], 1),
      ...[...new Set([...servers, ...down])].slice(0, 3).map(describeUnready),
      stuck.length > 0 && fromNode(situation, alike),
      ...quoteErrors(nodeErrors, 2, `Node ${nodeName} has `),
    ],
    steps: [fix, ...given.steps],
  };
}
