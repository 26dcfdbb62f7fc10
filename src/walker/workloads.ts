import { diagnoseWorkload, edgesOfWorkload } from '../diagnosis/workloads/workload.ts';
import { gatherStartupErrors } from '../evidence/workloads/start.ts';
import { gatherWorkloadErrors, gatherWorkloadFacts } from '../evidence/workloads/workload.ts';
import type { Answer } from '../explain/explanation.ts';
import { addEvidence } from '../explain/finalizers/finalizers.ts';
import { gapEvidence } from '../explain/phrases.ts';
import { describeShortfall, explainWorkload } from '../explain/workloads/workload.ts';
import type { Workload } from '../kube/kinds.ts';
import { walkFinalizers } from './finalizers.ts';
import { answerFor, type Walker } from './subject.ts';

export async function walkWorkload(workload: Workload, walker: Walker): Promise<Answer> {
  const { view } = walker;
  const facts = await gatherWorkloadFacts(workload, view);
  const blocker = diagnoseWorkload(facts, await walker.follow(edgesOfWorkload(facts)));
  if (!blocker)
    return walkFinalizers(workload, walker, (words) => addEvidence(words, gapEvidence('its pods', facts.pods)));
  // If no deletion explains the missing pods, one error is quoted and not followed further.
  const isUnexplained = !blocker.onlyWaits && describeShortfall(workload).length > 0;
  const errors = await (blocker.scaleDown
    ? gatherStartupErrors(blocker.scaleDown.waitsFor, view)
    : isUnexplained && gatherWorkloadErrors(facts, view));
  return answerFor(workload, blocker, explainWorkload(blocker, facts, errors || []), walker);
}
