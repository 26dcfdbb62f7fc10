// A pod is read in two rounds, because its own cause decides what else is worth reading.

import type { Blocker } from '../diagnosis/blocker.ts';
import {
  contextNeededBy,
  diagnoseNeverEvicted,
  diagnoseTerminatingPod,
  edgesOfPod,
  willBeEvicted,
} from '../diagnosis/pods/blocker.ts';
import { diagnosePod } from '../diagnosis/pods/diagnose.ts';
import { helpersNeededBy, withHelpers } from '../diagnosis/pods/helpers.ts';
import { diagnoseStart, edgesOfStart } from '../diagnosis/workloads/start.ts';
import { diagnoseWorkload, edgesOfWorkload } from '../diagnosis/workloads/workload.ts';
import { reportedErrorsOf } from '../evidence/objects/reported-errors.ts';
import { gatherPodContext } from '../evidence/pods/context.ts';
import { gatherPodFacts } from '../evidence/pods/gather.ts';
import { gatherHelpers } from '../evidence/pods/helpers.ts';
import { loggedErrors } from '../evidence/pods/logged-errors.ts';
import { gatherUncollected } from '../evidence/pods/owner.ts';
import { workloadOf } from '../evidence/pods/pods-of.ts';
import { gatherStartFacts, gatherStartupErrors } from '../evidence/workloads/start.ts';
import { gatherWorkloadFacts } from '../evidence/workloads/workload.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import { addEvidence } from '../explain/finalizers/finalizers.ts';
import { gapEvidence, quoteErrors } from '../explain/phrases.ts';
import { explainNeverEvicted, explainTerminatingPod } from '../explain/pods/blocker.ts';
import { explainUncollected } from '../explain/pods/owner.ts';
import { explainPod } from '../explain/pods/pod.ts';
import { explainStart } from '../explain/workloads/start.ts';
import { describeShortfall, explainWorkload } from '../explain/workloads/workload.ts';
import { isTerminating, type Pod, type Workload } from '../kube/kinds.ts';
import { walkFinalizers } from './finalizers.ts';
import { answerFor, type Walker } from './subject.ts';

export async function walkPod(pod: Pod, walker: Walker): Promise<Answer> {
  const { view, probe, settingsFor } = walker;
  const settings = await settingsFor(pod);
  const facts = await gatherPodFacts(pod, view, settings.workloads, probe);
  const own = diagnosePod(facts, settings);
  const shortfall = async (): Promise<string[]> => describeShortfall(await workloadOf(pod, view));
  if (isTerminating(pod)) {
    const helpers = await gatherHelpers(facts, helpersNeededBy(own), walker);
    const context = await gatherPodContext(facts, contextNeededBy(own, helpers), walker);
    const blocker = withHelpers(
      diagnoseTerminatingPod(own, context, await walker.follow(edgesOfPod(context))),
      helpers,
    );
    const down = blocker.pod.stuck ? await shortfall() : [];
    return answerFor(pod, blocker, { ...explainTerminatingPod(blocker, context, helpers), down }, walker);
  }
  // Another cause takes the place of `not-terminating`, with its own timing. The pod's force verdict stays.
  const answerBlocked = async (blocker: Blocker, explanation: Explanation, down: string[]): Promise<Answer> => {
    const { stuck: _stuck, stuckAt: _stuckAt, ...decided } = own.pod;
    const { verdict } = explainPod(own);
    return answerFor(pod, { ...blocker, pod: decided }, { ...explanation, verdict, down }, walker);
  };
  const neverEvicted = diagnoseNeverEvicted(own.situation);
  if (neverEvicted) return answerBlocked(neverEvicted, explainNeverEvicted(own), await shortfall());
  const start = await gatherStartFacts(pod, walker);
  const blocker = diagnoseStart(start, await walker.follow(edgesOfStart(start)));
  if (blocker)
    return answerBlocked(blocker, explainStart(blocker, start), blocker.problems.length > 0 ? await shortfall() : []);
  const usual = addEvidence(explainPod(own), quoteErrors(start.errors, 1));
  const uncollected = await gatherUncollected(pod, view);
  const explanation = uncollected ? explainUncollected(usual, pod, uncollected) : usual;
  return answerFor(pod, { ...own, pending: willBeEvicted(own.situation) }, explanation, walker);
}

export async function walkWorkload(workload: Workload, walker: Walker): Promise<Answer> {
  const { view } = walker;
  const facts = await gatherWorkloadFacts(workload, view);
  const blocker = diagnoseWorkload(facts, await walker.follow(edgesOfWorkload(facts)));
  if (!blocker)
    return walkFinalizers(workload, walker, (words) => addEvidence(words, gapEvidence('its pods', facts.pods)));
  // If no deletion explains the missing pods, one error is quoted and not followed further.
  const isUnexplained = !blocker.onlyWaits && describeShortfall(workload).length > 0;
  const pod =
    (blocker.scaleDown ?? (blocker.onlyWaits ? undefined : blocker.start))?.waitsFor ??
    (isUnexplained && facts.unhealthy[0]);
  const errors = pod ? await gatherStartupErrors(pod, view) : [];
  // A pod that runs, and is not Ready, says why only in its log.
  if (pod && blocker.start && errors.every(({ message }) => !/\s/.test(message)))
    errors.unshift(...(await loggedErrors({ object: pod, writers: [pod] }, walker)));
  if (isUnexplained && !blocker.scaleDown) errors.push(...(await reportedErrorsOf(workload, view)));
  return answerFor(workload, blocker, explainWorkload(blocker, facts, errors), walker);
}
