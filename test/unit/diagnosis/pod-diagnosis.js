import { diagnosePod } from '#src/diagnosis/pods/diagnose.js';
import { gatherPodFacts } from '#src/evidence/pods/gather.js';
import { describePod } from '#src/explain/pods/pod.js';
import { WorkloadTable } from '#src/kube/pods/workload-table.js';
import { chainIn } from '#test/support/cases.js';

/** The answer that `why` gives for a saved case, with the fields that only the gate gets: proof, doubt and so on. */
export async function podDiagnosisIn(each) {
  let view;
  const { diagnosis } = await chainIn(each, (given) => {
    view = given;
    return given;
  });
  const pod = (await view.get('Pod', each.name, each.namespace)).value;
  if (!pod) return diagnosis;
  const workloads = new WorkloadTable(each.workloads);
  const settings = { stuckAfter: 60_000, trustCloudShutdown: each.trustCloudShutdown ?? false, workloads };
  const facts = await gatherPodFacts(pod, view, workloads);
  const { proof, doubt, veto, replaceable } = describePod(diagnosePod(facts, settings));
  return { ...diagnosis, proof, doubt, veto, replaceable };
}
