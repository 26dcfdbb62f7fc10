import pMap from 'p-map';
import { drainActionOf } from '../diagnosis/nodes/drain.ts';
import { withDrainer } from '../diagnosis/nodes/drainer.ts';
import { diagnoseEviction, edgesOfEviction } from '../diagnosis/nodes/eviction.ts';
import { diagnoseNode, edgesOfNode, podToEvict, strandedPod } from '../diagnosis/nodes/node.ts';
import { gatherEvictionFacts } from '../evidence/nodes/eviction.ts';
import { gatherDrainOutlook, gatherNodeContents, type NodeContents } from '../evidence/nodes/node.ts';
import { gatherScaleDown } from '../evidence/nodes/scale-down.ts';
import { gatherStall, isSilent } from '../evidence/nodes/stall.ts';
import { forHints } from '../evidence/reader.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import { addEvidence } from '../explain/finalizers/finalizers.ts';
import { explainEviction, withRefusal } from '../explain/nodes/eviction.ts';
import { withScaleDown } from '../explain/nodes/idle.ts';
import { explainNode, explainNodeFinalizers, nodeEvidence } from '../explain/nodes/node.ts';
import { withDrainFix } from '../explain/nodes/stalled.ts';
import { byName, type Node, type Pod } from '../kube/kinds.ts';
import { KUBECTL } from '../kube/nodes/drain.ts';
import { walkFinalizers } from './finalizers.ts';
import { answerFor, type Walker } from './subject.ts';

/** What a drain would meet at this pod. It only adds words, so it follows nothing and sends no dry run. */
async function forecastEviction(pod: Pod, facts: NodeContents, walker: Walker): Promise<Explanation | undefined> {
  const { node, drainer = KUBECTL, leaving, now } = facts;
  const eviction = await gatherEvictionFacts(pod, node, undefined, forHints(walker));
  const blocker = diagnoseEviction(eviction, undefined, [], { node, cordonedAt: leaving?.cordonedAt, now });
  return blocker && explainEviction(blocker, eviction, node, drainer);
}

/** For a node that nothing empties yet: what would stop that. The node does not count as stuck. */
async function explainKept(given: Explanation, facts: NodeContents, walker: Walker): Promise<Explanation> {
  const { said, guarded } = await gatherScaleDown(facts, forHints(walker));
  // Without logs, the forecast does not search the cluster for an operator.
  const refusal = guarded && (await forecastEviction(guarded, facts, { ...walker, logs: undefined }));
  return withScaleDown(given, said, guarded && refusal && { pod: guarded, refusal });
}

export async function walkNode(node: Node, walker: Walker): Promise<Answer> {
  const facts = await gatherNodeContents(node, walker);
  const { drainer, now } = facts;
  const movable: Pod[] = [];
  const resisting: (string | undefined)[] = [];
  let isRefused = false;

  /** A pod that no taint evicts from a dead node may resist the drain too. It keeps its cause and its steps. */
  async function checkStranded(holder: Answer): Promise<Answer> {
    const pod = strandedPod(holder, facts);
    const refusal = pod && (await forecastEviction(pod, facts, walker));
    if (!refusal) return holder;
    resisting.push(holder.diagnosis.uid);
    return withRefusal(holder, refusal);
  }

  /** If the holder is a pod whose eviction is blocked, that becomes its cause. */
  async function checkEviction(holder: Answer): Promise<Answer> {
    const pod = podToEvict(holder, facts);
    if (!pod || !drainer) return checkStranded(holder);
    const action = drainActionOf(pod, drainer, now);
    const mark = action.does === 'wait' ? action.mark : undefined;
    const eviction = await gatherEvictionFacts(pod, node, mark && drainer, walker);
    const unhealthy = await walker.follow(edgesOfEviction(eviction));
    const blocker = diagnoseEviction(eviction, mark, unhealthy, { node, cordonedAt: facts.leaving?.cordonedAt, now });
    if (!blocker) {
      movable.push(pod);
      return holder;
    }
    isRefused ||= Boolean(blocker.budget ?? blocker.mark ?? blocker.cannotMigrate ?? eviction.refused);
    const { forceDelete, containersStopped, exclusive, verdict } = holder.diagnosis;
    const own = { node: holder.diagnosis.node, forceDelete, containersStopped, exclusive };
    const explanation = { ...explainEviction(blocker, eviction, node, drainer), verdict };
    return { ...holder, ...(await answerFor(pod, { ...blocker, pod: own }, explanation, walker)) };
  }

  const holders = await pMap(await walker.follow(edgesOfNode(facts)), checkEviction, { concurrency: 8 });
  const resists = ({ diagnosis }: Answer): number => Number(resisting.includes(diagnosis.uid));
  holders.sort((a, b) => resists(b) - resists(a));
  const outlook = await gatherDrainOutlook(facts, movable.sort(byName), walker.view);
  const found = diagnoseNode(facts, outlook, holders);
  const isUnexplained =
    found.cause === 'not-terminating' ||
    (isSilent(facts) && resisting.length === 0) ||
    (found.finalizers === 'keep' && movable.length > 0) ||
    (found.cause === 'drain-blocked' && found.onlyWaits && !isRefused);
  const stall = await gatherStall(facts, outlook.movable, !isUnexplained, forHints(walker));
  const blocker = withDrainer(found, facts, outlook, stall);
  const evidence = nodeEvidence(facts, outlook);
  if (blocker.finalizers)
    return walkFinalizers(node, walker, (words, cleanup) =>
      addEvidence(
        withDrainFix(explainNodeFinalizers(blocker, facts, words), facts, outlook, { cleanup, stall }),
        evidence,
      ),
    );
  const words = addEvidence(explainNode(blocker, facts, outlook), evidence);
  const isAtRest = blocker.cause === 'not-terminating' && !facts.leaving && walker.logs;
  return answerFor(node, blocker, isAtRest ? await explainKept(words, facts, walker) : words, walker);
}
