// Temporary adapter.
import type { KubeObject } from '../../kube/kinds.ts';
import { ANY_OBJECT } from '../../walker/finalizers.ts';
import type { Hold, Tracer } from './hold.ts';

export { leadingFinalizer } from '../../evidence/finalizers/facts.ts';

export async function holdByFinalizers(object: KubeObject, { walker }: Tracer): Promise<Hold> {
  const facts = await ANY_OBJECT.gather(object, walker);
  const blocker = ANY_OBJECT.diagnose(facts, await walker.follow(ANY_OBJECT.edges(facts)));
  return { ...blocker, ...ANY_OBJECT.explain(blocker, facts) } as Hold;
}
