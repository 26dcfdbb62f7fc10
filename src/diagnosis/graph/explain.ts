import pMap from 'p-map';
import { identityOf, isKind, isTerminating, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { TEMPLATE_KINDS } from '../../kube/pods/workload.ts';
import { uniqueBy } from '../../util/collections.ts';
import { plural } from '../../util/text.ts';
import { withDiskWarnings } from '../disk-warnings.ts';
import { about } from '../phrases.ts';
import type { Chain, Evidence } from '../types.ts';
import { holdOnDefinition } from './definition.ts';
import { holdByFinalizers } from './finalizers.ts';
import { type ChainContext, chainOf, type Hold, type Tracer, withEvidence } from './hold.ts';
import { holdOnNamespace } from './namespace.ts';
import { holdOnNode } from './node.ts';
import { explainPod } from './pod.ts';
import { holdOnAttachment, holdOnClaim, holdOnVolume } from './storage.ts';
import { holdOnWorkload } from './workload.ts';

const AT_ONCE = 16;
const MAX_DEPTH = 12;
/** For one named object. */
const MAX_FOLLOWED = 50_000;

function holdOn(object: KubeObject, tracer: Tracer): Promise<Hold> {
  if (isKind(object, 'Namespace')) return holdOnNamespace(object, tracer);
  if (isKind(object, 'Node')) return holdOnNode(object, tracer);
  if (isKind(object, 'PersistentVolumeClaim')) return holdOnClaim(object, tracer);
  if (isKind(object, 'PersistentVolume')) return holdOnVolume(object, tracer);
  if (isKind(object, 'VolumeAttachment')) return holdOnAttachment(object, tracer);
  if (isKind(object, 'CustomResourceDefinition')) return holdOnDefinition(object, tracer);
  return TEMPLATE_KINDS.some((kind) => isKind(object, kind))
    ? holdOnWorkload(object, tracer)
    : holdByFinalizers(object, tracer);
}

/** Follows what an object waits for, down to the roots. It adds each object on the way to `subjects`. */
function trace(start: KubeObject, context: ChainContext, subjects: Map<string, KubeObject>): Promise<Chain> {
  let followed = 0;
  async function visit(object: KubeObject, above: readonly string[]): Promise<Chain> {
    const path = [...above, identityOf(object)];
    subjects.set(identityOf(object), object);
    const notes: Evidence[] = [];
    const follow = (holders: readonly KubeObject[]): Promise<Chain[]> => {
      const once = uniqueBy(holders, identityOf);
      const fresh = once.filter((holder) => !path.includes(identityOf(holder)));
      const looped = once.find(
        (holder) => above.includes(identityOf(holder)) && isTerminating(holder) && isTerminating(object),
      );
      if (looped) notes.push(about(object, `It and ${labelOfObject(looped)} wait for each other.`));
      const taken = path.length > MAX_DEPTH ? [] : fresh.slice(0, MAX_FOLLOWED - followed);
      if (taken.length < fresh.length)
        notes.push({
          source: 'lookup',
          text: `${plural(fresh.length - taken.length, 'more object')} not followed: the limit is ${MAX_FOLLOWED}, ${MAX_DEPTH} deep.`,
        });
      followed += taken.length;
      return pMap(taken, (holder) => visit(holder, path), { concurrency: AT_ONCE });
    };
    const tracer = { ...context, drain: context.drain && above.length === 0, follow };
    if (isKind(object, 'Pod')) return explainPod(object, tracer);
    const hold = await holdOn(object, tracer);
    return chainOf(object, withEvidence(hold, notes), tracer);
  }
  return visit(start, []);
}

/** The only way into the graph, so that no diagnosis leaves it without its disk warnings. */
export async function explainEach(
  objects: readonly KubeObject[],
  context: ChainContext,
  onTraced: () => void = () => undefined,
): Promise<Chain[]> {
  const subjects = new Map<string, KubeObject>();
  const traceOne = (object: KubeObject): Promise<Chain> => trace(object, context, subjects).finally(onTraced);
  const chains = await pMap(objects, traceOne, { concurrency: AT_ONCE });
  return withDiskWarnings(chains, subjects, context.view, context.reach ?? 'disks');
}

export async function explain(object: KubeObject, context: ChainContext): Promise<Chain> {
  const [chain] = await explainEach([object], context);
  return chain as Chain;
}
