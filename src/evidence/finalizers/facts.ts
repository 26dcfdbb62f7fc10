// Every read for an object of any kind that may be blocked by its finalizers.
import { qualifiedResource } from '../../kube/discovery.ts';
import {
  type CustomObject,
  controllerOf,
  identityOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  type OwnerReference,
} from '../../kube/kinds.ts';
import { type AdmissionRefusal, type ClusterView, itemsIn, type Lookup, objectIn, omitted } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import {
  type CollectorFacts,
  gatherCollectorFacts,
  gatherRefusalNamedIn,
  gatherRemovalRefusal,
  type RefusedWrite,
} from '../admission/refusals.ts';
import { type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { onceFor } from '../cache.ts';
import type { Controller } from '../controllers/controller.ts';
import { type Protection, protectionOf } from '../controllers/protection.ts';
import { findController } from '../controllers/search.ts';
import { objectsAround } from '../objects/nearby.ts';
import { lookUpAnyOwner } from '../objects/references.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { gatherReferents, type Referents } from './referents.ts';
import { type RelatedObjects, relatedTo } from './related.ts';

type DryRun = Lookup<AdmissionRefusal>;

interface Owner {
  readonly reference: OwnerReference;
  readonly gone: boolean;
  readonly errors: readonly ReportedError[];
}

/** The controller's work on the finalizer, and all that can stop it. */
export interface Cleanup {
  readonly controller: Controller;
  readonly referents: Referents;
  readonly related: RelatedObjects;
  /** The errors of the first few objects of `related.undeleted`. */
  readonly relatedErrors: readonly (readonly ReportedError[])[];
  /** Resources that could not be listed. */
  readonly unread: readonly string[];
  readonly collector: CollectorFacts;
  /** Of the removal of the finalizer. */
  readonly dryRun: DryRun;
  readonly refusedRemoval: RefusedWrite | undefined;
  /** Another write of the controller, according to the object's errors. */
  readonly refusedWrite: RefusedWrite | undefined;
  /** The webhooks that would receive the removal, if there was no dry run. */
  readonly untried: readonly RegisteredWebhook[];
}

export interface FinalizerFacts {
  readonly object: CustomObject;
  /** Empty if the object is not Terminating or has no finalizer. Then nothing is read. */
  readonly finalizer: string;
  readonly errors: readonly ReportedError[];
  readonly owner?: Owner | undefined;
  /** Set if the finalizer stays because other objects need this one. Then `cleanup` is not read. */
  readonly protection?: Protection;
  readonly cleanup?: Cleanup;
}

/** Similar objects of one namespace pass through the same webhooks, so a few dry runs stand for thousands. */
const MAX_DRY_RUNS = 25;

/** The finalizer that blocks the deletion. Kubernetes removes its own after the other controllers have finished. */
export function leadingFinalizer({ metadata: { finalizers = [] } }: KubeObject): string | undefined {
  return finalizers.find((name) => finalizerRowOf(name)?.runsAs !== 'control-plane') ?? finalizers[0];
}

async function gatherOwner(object: KubeObject, view: ClusterView): Promise<Owner | undefined> {
  const reference = controllerOf(object) ?? object.metadata.ownerReferences?.[0];
  if (!reference) return undefined;
  const lookup = await lookUpAnyOwner(object, reference, view);
  const owner = objectIn(lookup);
  const errors = owner ? await onceFor(view, `errors ${identityOf(owner)}`, () => reportedErrorsOf(owner, view)) : [];
  return { reference, gone: lookup.state === 'absent' && lookup.proven, errors };
}

async function dryRunRemoval(object: KubeObject, finalizer: string, { probe, view }: Reader): Promise<DryRun> {
  // Our own webhook would refuse these first.
  if (!probe || finalizerRowOf(finalizer)?.never || isKind(object, 'Node')) return omitted('not asked');
  const key = `probes ${kindKey(object)} ${object.metadata.namespace} ${finalizer}`;
  const asked = onceFor(view, key, (): Promise<DryRun>[] => []);
  if (asked.length < MAX_DRY_RUNS) asked.push(probe(object));
  return asked.at(-1) as Promise<DryRun>;
}

async function gatherCleanup({ object, finalizer, errors }: FinalizerFacts, reader: Reader): Promise<Cleanup> {
  const { view } = reader;
  const { uid, namespace, finalizers } = object.metadata;
  const messages = errors.map(({ message }) => message);
  const mayOwnPods = uid && (namespace || finalizers?.includes('foregroundDeletion'));
  const [dryRun, controller, referents, around, pods] = await Promise.all([
    dryRunRemoval(object, finalizer, reader),
    findController(object, finalizer, view),
    gatherReferents(object, messages, view),
    objectsAround(object, view),
    mayOwnPods ? view.list('Pod', { namespace, ownedBy: uid }) : omitted('not needed'),
  ]);
  const related = relatedTo(object, { messages, around, pods: itemsIn(pods), referents: referents.all });
  const refusedRemoval = await gatherRemovalRefusal(object, dryRun, view);
  return {
    controller,
    referents,
    related,
    relatedErrors: await Promise.all(related.undeleted.slice(0, 2).map((each) => reportedErrorsOf(each, view))),
    unread: unique(around.flatMap(({ unread }) => unread).map(({ type }) => qualifiedResource(type))),
    collector: await gatherCollectorFacts(related.uncollected, view),
    dryRun,
    refusedRemoval,
    refusedWrite: refusedRemoval ? undefined : await gatherRefusalNamedIn(messages, view),
    untried: dryRun.state === 'unknown' ? await webhooksOn(object, 'UPDATE', view) : [],
  };
}

export async function gatherFinalizerFacts(object: KubeObject, reader: Reader): Promise<FinalizerFacts> {
  const { view } = reader;
  const finalizer = isTerminating(object) && leadingFinalizer(object);
  if (!finalizer) return { object, finalizer: '', errors: [] };
  const [errors, owner, protection] = await Promise.all([
    reportedErrorsOf(object, view),
    gatherOwner(object, view),
    protectionOf(object, finalizer, view),
  ]);
  const facts = { object, finalizer, errors, owner };
  if (protection?.waitsFor.length || protection?.unread) return { ...facts, protection };
  return { ...facts, cleanup: await gatherCleanup(facts, reader) };
}
