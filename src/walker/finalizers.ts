// Namespaces, CRDs, and objects of any kind that has no subject of its own.

import {
  diagnoseCrd,
  diagnoseNamespace,
  edgesOfCrd,
  edgesOfNamespace,
  edgesToPvcs,
} from '../diagnosis/finalizers/containers.ts';
import { diagnoseFinalizers, edgesOfFinalizers, type FinalizerBlocker } from '../diagnosis/finalizers/diagnose.ts';
import type { Crd } from '../evidence/admission/webhooks.ts';
import { gatherCrdFacts, gatherNamespaceFacts } from '../evidence/finalizers/containers.ts';
import { gatherFinalizerFacts } from '../evidence/finalizers/facts.ts';
import { explainCrd } from '../explain/containers/crd.ts';
import { explainNamespace } from '../explain/containers/namespace.ts';
import type { Answer, Explanation } from '../explain/explanation.ts';
import { explainFinalizers } from '../explain/finalizers/finalizers.ts';
import type { KubeObject, Namespace } from '../kube/kinds.ts';
import { withStorageReading } from './stored.ts';
import { answerFor, type Walker } from './subject.ts';

/** For an object that only its finalizers block. `amend` adds the words that its own kind needs. */
export async function walkFinalizers(
  object: KubeObject,
  walker: Walker,
  amend = (explanation: Explanation, _blocker: FinalizerBlocker): Explanation => explanation,
): Promise<Answer> {
  const facts = await gatherFinalizerFacts(object, walker);
  const blocker = diagnoseFinalizers(facts, await walker.follow(edgesOfFinalizers(facts)));
  const words = await withStorageReading(explainFinalizers(blocker, facts), blocker, facts, walker);
  return answerFor(object, blocker, amend(words, blocker), walker);
}

export async function walkCrd(crd: Crd, walker: Walker): Promise<Answer> {
  const facts = await gatherCrdFacts(crd, walker);
  const blocker = diagnoseCrd(facts, await walker.follow(edgesOfCrd(facts)));
  return answerFor(crd, blocker, explainCrd(blocker, facts), walker);
}

export async function walkNamespace(namespace: Namespace, walker: Walker): Promise<Answer> {
  const facts = await gatherNamespaceFacts(namespace, walker);
  const pvcs = await walker.follow(edgesToPvcs(facts));
  const blocker = diagnoseNamespace(facts, [...pvcs, ...(await walker.follow(edgesOfNamespace(facts, pvcs)))]);
  return answerFor(namespace, blocker, explainNamespace(blocker, facts), walker);
}
