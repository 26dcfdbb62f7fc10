// Namespaces, CRDs, and objects of any kind that has no subject of its own.
import { diagnoseCrd, edgesOfCrd } from '../diagnosis/finalizers/crd.ts';
import { diagnoseFinalizers, edgesOfFinalizers } from '../diagnosis/finalizers/diagnose.ts';
import { diagnoseNamespace, edgesOfNamespace, edgesToPvcs } from '../diagnosis/finalizers/namespace.ts';
import { gatherCrdFacts } from '../evidence/finalizers/crd.ts';
import { gatherFinalizerFacts } from '../evidence/finalizers/facts.ts';
import { gatherNamespaceFacts } from '../evidence/finalizers/namespace.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import { explainCrd } from '../explain/finalizers/crd.ts';
import { explainFinalizers } from '../explain/finalizers/finalizers.ts';
import { explainNamespace } from '../explain/finalizers/namespace.ts';
import type { KubeObject, Namespace } from '../kube/kinds.ts';
import { answerFor, type Walker, walkSubject } from './subject.ts';

export const ANY_OBJECT = {
  gather: gatherFinalizerFacts,
  edges: edgesOfFinalizers,
  diagnose: diagnoseFinalizers,
  explain: explainFinalizers,
};

/** For a kind with its own subject, if only its finalizers block it. `amend` adds that subject's words. */
export function walkFinalizers(
  object: KubeObject,
  walker: Walker,
  amend: (explanation: Explanation) => Explanation,
): Promise<Answer> {
  const explain: typeof explainFinalizers = (blocker, facts) => amend(explainFinalizers(blocker, facts));
  return walkSubject({ ...ANY_OBJECT, explain }, object, walker);
}

export const CRD = { gather: gatherCrdFacts, edges: edgesOfCrd, diagnose: diagnoseCrd, explain: explainCrd };

export async function walkNamespace(namespace: Namespace, walker: Walker): Promise<Answer> {
  const facts = await gatherNamespaceFacts(namespace, walker);
  const pvcs = await walker.follow(edgesToPvcs(facts));
  const blocker = diagnoseNamespace(facts, [...pvcs, ...(await walker.follow(edgesOfNamespace(facts, pvcs)))]);
  return answerFor(namespace, blocker, explainNamespace(blocker, facts), walker);
}
