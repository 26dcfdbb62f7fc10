// Temporary adapter.
import { gatherNamespaceFacts } from '../../evidence/finalizers/namespace.ts';
import { explainNamespace } from '../../explain/finalizers/namespace.ts';
import type { Namespace } from '../../kube/kinds.ts';
import { diagnoseNamespace, edgesOfNamespace, edgesToPvcs } from '../finalizers/namespace.ts';
import type { Hold, Tracer } from './hold.ts';

export async function holdOnNamespace(namespace: Namespace, { walker }: Tracer): Promise<Hold> {
  const facts = await gatherNamespaceFacts(namespace, walker);
  const pvcs = await walker.follow(edgesToPvcs(facts));
  const blocker = diagnoseNamespace(facts, [...pvcs, ...(await walker.follow(edgesOfNamespace(facts, pvcs)))]);
  return { ...blocker, ...explainNamespace(blocker, facts) } as Hold;
}
