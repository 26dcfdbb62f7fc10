// Sharpens the words for an operator's PDB with what keeps that operator from releasing the pod.

import { rootErrorOf } from '../../diagnosis/errors.ts';
import { cannotGetThrough } from '../../diagnosis/nodes/drainer.ts';
import { type EvictionFacts, isVirtualMachine, missesOnlyNeighbors } from '../../evidence/nodes/eviction.ts';
import type { NodeVolumes } from '../../evidence/nodes/operator.ts';
import { nameOf } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { listNames } from '../../util/text.ts';
import { evictionRowOf } from '../../vendors/evictions.ts';
import { deleteStep } from '../delete-steps.ts';
import { errorCause, errorSteps } from '../errors.ts';
import { type Explanation, step } from '../explanation.ts';
import { explainPluginDown } from '../plugins/plugin.ts';
import { isSidecarDown, sidecarEvidence, sidecarSteps } from '../storage/attach.ts';
import { uncordonStep } from '../workloads/placement.ts';

function explainVolumes(
  { attached, onlyHere, neverUsed, rebuilding }: NodeVolumes,
  nodeName: string,
): Explanation | undefined {
  const reasons = [
    attached.length > 0 && [
      `Volume ${listNames(attached)} is still attached to the node.`,
      `Move the pods that use ${listNames(attached)} first. ` +
        'If no pod does, detach it in Longhorn, once no backup or other job needs it.',
    ],
    rebuilding.length > 0 && [
      `Volume ${listNames(rebuilding)} has a new replica on another node, which has not been filled yet.`,
      `Let the rebuild finish. If it does not start, uncordon ${nodeName}, so that Longhorn can start the pods that the drain ` +
        'evicted there. Drain again once the volume is healthy.',
    ],
    onlyHere.length > 0 && [
      `The node has the only healthy replica of volume ${listNames(onlyHere)}.`,
      `Give ${listNames(onlyHere)} a replica on another node, and let it rebuild. ` +
        `Or, only if ${nodeName} comes back with its disk, ` +
        "set Longhorn's node-drain-policy to allow-if-replica-is-stopped.",
    ],
    neverUsed.length > 0 && [
      'Longhorn keeps the PDB until each volume has a healthy copy on another node. ' +
        `Volume ${listNames(neverUsed)} has never been attached, so none of its copies counts as healthy.`,
      `Attach ${listNames(neverUsed)} once in Longhorn, and detach it again. Or upgrade Longhorn.`,
    ],
  ].filter((each) => each !== false);
  if (reasons.length === 0) return undefined;
  return {
    summary: reasons.map(([cause]) => cause).join(' '),
    steps: reasons.map(([, fix = '']) => step('repair', fix)),
  };
}

function explainSpareEngine({ nodeVolumes }: EvictionFacts): Explanation | undefined {
  const [engine] = nodeVolumes?.spareEngines ?? [];
  if (!engine) return undefined;
  const [{ node, volume } = {}] = engine.places ?? [];
  const text =
    `Check in Longhorn that ${volume} is not migrating or upgrading, and that its other engine is running. ` +
    `Only then, delete the engine on ${node}`;
  return {
    summary: `Volume ${volume} is attached to another node, but still has a second engine on this one.`,
    steps: [deleteStep(text, [engine]), step('do-not', 'Do not delete the other engine, or the volume.')],
  };
}

/** Longhorn names each PDB after the one instance manager that it protects. */
function explainStray({ pod, budgets }: EvictionFacts): Explanation | undefined {
  const isOfManager = (name: string): boolean => name.startsWith('instance-manager-');
  const stray = budgets.find((each) => isOfManager(nameOf(each)) && nameOf(each) !== nameOf(pod));
  if (!stray || !isOfManager(nameOf(pod))) return undefined;
  const text =
    'Once every attached volume is healthy in Longhorn, delete this one PDB. Longhorn creates it again correctly';
  return {
    summary: `PDB ${nameOf(stray)} belongs to another instance manager, and selects this one by mistake.`,
    steps: [deleteStep(text, [stray]), step('repair', 'Upgrade Longhorn, so that it does not happen again.')],
  };
}

function explainLeftOver({ pod, budgets }: EvictionFacts): Explanation {
  const nodeName = pod.spec?.nodeName;
  const text =
    `Check in Longhorn that every attached volume is healthy, and that each engine listed for ${nodeName} is stopped. ` +
    'Only then, delete the PDB';
  return {
    summary:
      'No volume is attached to the node or has its last replica there, so Longhorn should have removed the PDB. ' +
      'It probably still counts an engine or a replica that has stopped.',
    steps: [
      deleteStep(text, budgets),
      step(
        'repair',
        `If the PDB comes back, read why in the log of longhorn-manager on ${nodeName}, or upgrade Longhorn.`,
      ),
    ],
  };
}

function explainRefusedWrite({ pod, budgetWriteError }: EvictionFacts): Explanation | undefined {
  if (!budgetWriteError) return undefined;
  const error = rootErrorOf(budgetWriteError);
  const exempt =
    `Exempt the PDBs in namespace ${pod.metadata.namespace} from the one policy that the error names, and keep the ` +
    'rest of admission as it is. If the webhook is down, fix its server. The operator then updates its PDBs.';
  return {
    summary: `Its operator cannot update its PDBs. ${errorCause(error, 'It')}`,
    steps: error.sign === 'admission' ? [step('repair', exempt)] : errorSteps(error, 'the operator'),
  };
}

function explainObstacle(facts: EvictionFacts): Explanation | undefined {
  const { pod, budgets, operator, nodeOperator, nodeVolumes } = facts;
  const down = nodeOperator && explainPluginDown(nodeOperator);
  if (down) return { ...down, summary: `Only ${nodeOperator.name} on this node can release the pod. ${down.summary}` };
  const ofVolumes = nodeVolumes && explainVolumes(nodeVolumes, pod.spec?.nodeName ?? '');
  const own = ofVolumes ?? explainRefusedWrite(facts) ?? explainSpareEngine(facts) ?? explainStray(facts);
  if (own) return own;
  if (nodeVolumes && budgets.length === 1) return explainLeftOver(facts);
  // A guess at the operator, or a search that found none, is not worth a first step.
  if (!operator?.name || operator.guessed || operator.missingRule || !isSidecarDown(operator)) return undefined;
  return {
    summary: 'Its operator is down, so nothing moves the pod or updates the PDB.',
    evidence: [sidecarEvidence('The operator', operator)],
    steps: sidecarSteps('', operator),
  };
}

function withVendorNote(given: Explanation, facts: EvictionFacts): Explanation | undefined {
  const { pod, unhealthy = [] } = facts;
  const note = evictionRowOf(pod)?.ifShort;
  if (!note || unhealthy.length === 0) return undefined;
  const [{ steps = [] }, fix] = [given, step('repair', note.fix)];
  const undo = uncordonStep([pod.spec?.nodeName ?? ''], 'Or give up the drain, and uncordon', '');
  return {
    ...given,
    summary: `${given.summary} ${note.cause}`,
    steps: missesOnlyNeighbors(facts) ? [fix, undo, ...steps.slice(1)] : steps.toSpliced(1, 0, fix),
  };
}

const MOVE = /\b(move|migrat|switch|fail.?over|evict|drain|promot|leader|maintenance|decommission|rebalanc)/i;

/** The operator has tried to free the pod, so the usual way to do that meets the same error. */
function withFailedMove(
  given: Explanation,
  { operatorErrors = [], unhealthy = [] }: EvictionFacts,
): Explanation | undefined {
  const error = operatorErrors.find(({ normal, lastAt, message }) => !normal && lastAt && MOVE.test(message));
  if (!error || unhealthy.length > 0) return undefined;
  const otherwise =
    'Fix what the error names. If the target cannot take over, move the work by hand to one that can, such as the ' +
    'synchronous standby of a database, or a node that fits a VM. If the operator chose badly, upgrade it.';
  const root = rootErrorOf(error);
  const fixes = cannotGetThrough(root) ? errorSteps(root, 'the operator') : [step('repair', otherwise)];
  return {
    ...given,
    summary: `${given.summary} Its operator has tried to move the pod, and failed.`,
    steps: [...fixes, ...(given.steps ?? [])],
  };
}

/** A migration adds a target pod to the PDB, so without one none is under way. */
function withoutMigration(given: Explanation, facts: EvictionFacts): Explanation {
  const { pod, operated, budgets, unhealthy = [], operatorErrors = [] } = facts;
  const isAlone = budgets[0]?.status?.currentHealthy === 1 && unhealthy.length === 0;
  if (!operated || !isVirtualMachine(operated) || !isAlone || operatorErrors.length > 0) return given;
  const text =
    `Start the migration with "virtctl migrate -n ${pod.metadata.namespace} ${nameOf(operated)}". If your upgrade asks for ` +
    `migrations with the taint kubevirt.io/drain, and ${pod.spec?.nodeName} has lost it, add it again.`;
  return {
    ...given,
    summary: `${given.summary} No migration of the VM is under way.`,
    steps: [step('repair', text), ...(given.steps ?? [])],
  };
}

export function withOperator(given: Explanation, facts: EvictionFacts): Explanation {
  const { mover, unhealthy = [] } = facts;
  const { summary, evidence = [], steps = [] } = given;
  const obstacle = explainObstacle(facts);
  const isKnown = facts.budgetWriteError && evictionRowOf(facts.pod);
  if (obstacle)
    return {
      ...given,
      summary: `${summary} ${obstacle.summary}`,
      evidence: [...evidence, ...(obstacle.evidence ?? [])],
      steps: [
        ...(obstacle.steps ?? []),
        ...(isKnown || facts.nodeVolumes || facts.nodeOperator || explainStray(facts) ? [] : steps),
      ],
    };
  const noted = withVendorNote(given, facts) ?? withFailedMove(given, facts);
  if (noted) return noted;
  const service = mover?.clientConfig?.service;
  if (!service?.name || unhealthy.length > 0) return withoutMigration(given, facts);
  const log = kubectl(service.namespace, 'logs', `service/${service.name}`, '--tail=50');
  const hooked = {
    ...given,
    summary: `${summary} Webhook ${mover?.name} should have the operator move the pod when a drain tries to evict it.`,
    steps: [
      step(
        'repair',
        "If a drain has tried and the webhook's log does not show it, fix or restart the webhook's server",
        log,
      ),
      ...steps,
    ],
  };
  return withoutMigration(hooked, facts);
}
