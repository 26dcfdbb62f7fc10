// A CRD, which goes after its custom resources.

import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import type { CrdFacts } from '../../evidence/finalizers/containers.ts';
import { failingConditions } from '../../evidence/objects/reported-errors.ts';
import { fullName } from '../../kube/kinds.ts';
import { listNames, plural } from '../../util/text.ts';
import type { Explanation } from '../explanation.ts';
import { explainAdmission } from '../finalizers/admission.ts';
import { addEvidence, explainFinalizers } from '../finalizers/finalizers.ts';
import { errorEvidence, gapEvidence } from '../phrases.ts';

export function explainCrd(blocker: FinalizerBlocker, { crd, list, instances, refused, own }: CrdFacts): Explanation {
  const gaps = gapEvidence('its custom resources', list);
  if (own) return addEvidence(explainFinalizers(blocker, own), gaps);
  const conditions = failingConditions(crd).slice(0, 2);
  const evidence = [...conditions.map((each) => errorEvidence(each)), ...gaps];
  if (refused) return addEvidence(explainAdmission(refused, "the deletion of the CRD's custom resources"), evidence);
  return {
    summary: `The CRD waits for ${plural(instances.length, 'custom resource')}: ${listNames(instances.map(fullName))}.`,
    state: 'has custom resources that are Terminating',
    evidence,
  };
}
