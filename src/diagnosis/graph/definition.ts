// Temporary adapter.
import type { Crd } from '../../evidence/admission/webhooks.ts';
import { CRD } from '../../walker/finalizers.ts';
import type { Hold, Tracer } from './hold.ts';

export async function holdOnDefinition(object: Crd, { walker }: Tracer): Promise<Hold> {
  const facts = await CRD.gather(object, walker);
  const blocker = CRD.diagnose(facts, await walker.follow(CRD.edges(facts)));
  return { ...blocker, ...CRD.explain(blocker, facts) } as Hold;
}
