// Every read for an object of any kind that may be blocked by its finalizers.

import { qualifiedResource } from '../../kube/discovery.ts';
import { soundsLikeFailure } from '../../kube/errors/classify.ts';
import {
  type CustomObject,
  controllerOf,
  isKind,
  isTerminating,
  type KubeObject,
  kindKey,
  nameOf,
  type OwnerReference,
} from '../../kube/kinds.ts';
import { type AdmissionRefusal, type ClusterView, itemsIn, type Lookup, objectIn, omitted } from '../../kube/view.ts';
import { unique } from '../../util/collections.ts';
import { finalizerRowOf, foreignFinalizersOf } from '../../vendors/finalizers.ts';
import {
  type CollectorFacts,
  gatherCollectorFacts,
  gatherRefusalNamedIn,
  gatherRemovalRefusal,
  type RefusedWrite,
} from '../admission/refusals.ts';
import { isNamespaceGone, type RegisteredWebhook, webhooksOn } from '../admission/webhooks.ts';
import { onceFor } from '../cache.ts';
import { foundNoController, isDown } from '../controllers/controller.ts';
import { type Protection, protectionOf } from '../controllers/protection.ts';
import { objectsAround, objectsOfKinds } from '../objects/nearby.ts';
import { lookUpAnyOwner, lookUpReference, servedKinds } from '../objects/references.ts';
import { type ReportedError, reportedErrorsOf, sharedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';
import { type CleanupJob, cleanupJobsAnywhere, gatherCleanupJob } from './jobs.ts';
import { type Namesake, namesakeOf } from './namesake.ts';
import { gatherPeers, type Peers } from './peers.ts';
import { gatherReferents, type Referents } from './referents.ts';
import { type RelatedObjects, relatedTo } from './related.ts';
import { isWait, kindWordsIn, nameWordsIn, saidIn } from './said.ts';
import { deletedFor, type MemberCluster, memberClusterOf } from './tenants.ts';
import { gatherUpstream, type Upstream } from './upstream.ts';
import { gatherWork, hasOwnError, type Work } from './work.ts';

type DryRun = Lookup<AdmissionRefusal>;

interface Owner {
  readonly reference: OwnerReference;
  readonly object?: CustomObject;
  /** Set if it was not found. A file does not prove that it is gone. */
  readonly absent: { readonly proven: boolean } | undefined;
  readonly errors: readonly ReportedError[];
}

/** The controller's work on the finalizer, and all that can stop it. */
export interface Cleanup extends Work {
  readonly owner: Owner | undefined;
  readonly referents: Referents;
  readonly upstream: Upstream;
  readonly related: RelatedObjects;
  /** Every list succeeded, and showed none. */
  readonly hasNoDependents: boolean;
  readonly peers: Peers;
  readonly member: MemberCluster | undefined;
  /** The errors of the first few objects of `related.undeleted`. */
  readonly relatedErrors: readonly (readonly ReportedError[])[];
  /** Those of `related.undeleted` that serve nothing: the pod of one is gone, or a snapshot never became ready. */
  readonly leftOver: readonly KubeObject[];
  readonly namesake?: Namesake;
  readonly job?: CleanupJob;
  /** Its owner, or a parent that it names, if that is paused. */
  readonly pausedBy?: CustomObject;
  /** What it deployed, and may delete only once a person confirms. */
  readonly unapproved: readonly KubeObject[];
  /** Its namespace was finalized by force, and has left it behind. The API server refuses every update there. */
  readonly isStranded: boolean;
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
const MAX_FINALIZERS = 4;
/** Each user that is checked may cost a lookup. */
const MAX_CHECKED = 10;

/** The finalizer that blocks the deletion. Kubernetes removes its own after the other controllers have finished. */
export function leadingFinalizer({ metadata: { finalizers = [] } }: KubeObject): string | undefined {
  return finalizers.find((name) => finalizerRowOf(name)?.runsAs !== 'control-plane') ?? finalizers[0];
}

async function gatherOwner(object: KubeObject, view: ClusterView): Promise<Owner | undefined> {
  const reference = controllerOf(object) ?? object.metadata.ownerReferences?.[0];
  if (!reference) return undefined;
  const lookup = await lookUpAnyOwner(object, reference, view);
  const owner = objectIn(lookup);
  const errors = owner ? await sharedErrorsOf(owner, view) : [];
  return {
    reference,
    object: owner,
    absent: lookup.state === 'absent' ? lookup : undefined,
    errors,
  };
}

async function dryRunRemoval(object: KubeObject, finalizer: string, { probe, view }: Reader): Promise<DryRun> {
  // Our own webhook would refuse this for a Node.
  if (!probe || isKind(object, 'Node')) return omitted('not asked');
  const key = `probes ${kindKey(object)} ${object.metadata.namespace} ${finalizer}`;
  const asked = onceFor(view, key, (): Promise<DryRun>[] => []);
  if (asked.length < MAX_DRY_RUNS) asked.push(probe(object));
  return asked.at(-1) as Promise<DryRun>;
}

async function isLeftOver(user: CustomObject, view: ClusterView): Promise<boolean> {
  if (user.kind === 'VolumeSnapshot') return Boolean(user.errors?.some(soundsLikeFailure));
  const pod = user.references?.find(({ kind }) => kind?.toLowerCase() === 'pod');
  return pod !== undefined && (await lookUpReference(user, pod, view))?.lookup.state === 'absent';
}

async function gatherCleanup({ object, finalizer, owner }: FinalizerFacts, reader: Reader): Promise<Cleanup> {
  const { view } = reader;
  const { uid = '', namespace, finalizers } = object.metadata;
  const mayOwnPods = uid && (namespace || finalizers?.includes('foregroundDeletion'));
  const [dryRun, around, ownPods] = await Promise.all([
    dryRunRemoval(object, finalizer, reader),
    objectsAround(object, view),
    mayOwnPods ? view.list('Pod', { namespace, ownedBy: uid }) : omitted('not needed'),
  ]);
  const pods = itemsIn(ownPods);
  const dependents = [...around.flatMap(({ byOwner }) => byOwner.get(uid) ?? []), ...pods];
  // The garbage collector logs nothing while it waits for a dependent.
  const isCollecting = finalizer === 'foregroundDeletion' && dependents.some(isTerminating);
  const work = await gatherWork(object, finalizer, isCollecting ? { view } : reader);
  const said = saidIn(work);
  const [messages, waits] = [said.map(({ text }) => text), said.filter(isWait)];
  const referents = await gatherReferents(work, said, view);
  const referred: CustomObject[] = referents.all.flatMap(({ lookup }) => objectIn(lookup) ?? []);
  // A controller that is down waits for nothing, though its namespace is often deleted along with its objects.
  const mayWait = !isDown(work.controller) && !foundNoController(work.controller);
  const isQuiet = mayWait && said.every((each) => isWait(each) || !soundsLikeFailure(each.text));
  const kept = isQuiet ? await deletedFor(object, view) : [];
  const wider = [...around, ...(await objectsOfKinds(kindWordsIn(waits), object, view))];
  const related = relatedTo(object, { said, around: wider, pods, referents: referents.all, kept, isQuiet });
  // A hook runs where the object deploys to.
  const hooks = /(pre|post)-delete/.test(finalizer) ? await cleanupJobsAnywhere(view) : [];
  const nearby = [...around.flatMap(({ jobs }) => jobs), ...hooks];
  const words = nameWordsIn(said);
  const namedJobs = nearby.filter((job) => words.has(nameOf(job)));
  const candidates = related.undeleted.slice(0, MAX_CHECKED);
  const areLeftOver = await Promise.all(candidates.map((each) => isLeftOver(each, view)));
  const parents = [owner?.object, ...referred.filter((each) => each.kind === 'Cluster')];
  const mark = finalizerRowOf(finalizer)?.approval?.mark;
  const refusedRemoval = await gatherRemovalRefusal(object, dryRun, view, messages);
  return {
    ...work,
    owner,
    referents,
    upstream: await gatherUpstream(object, referents.all, said, reader),
    related,
    hasNoDependents:
      dependents.length === 0 && ownPods.state === 'found' && around.every(({ unread }) => unread.length === 0),
    peers: await gatherPeers(object, finalizer, around, view),
    // A known finalizer has a known controller.
    member: finalizerRowOf(finalizer) ? undefined : memberClusterOf(object, around, work.closedNamespace !== undefined),
    relatedErrors: await Promise.all(related.undeleted.slice(0, 2).map((each) => reportedErrorsOf(each, view))),
    leftOver: candidates.filter((_, index) => areLeftOver[index]),
    namesake: namesakeOf(object, around, waits, await servedKinds(view)),
    job: await gatherCleanupJob(object, { tied: [...dependents, ...referred, ...namedJobs], nearby }, reader),
    pausedBy: parents.find((each) => each?.holds?.some((hold) => /paus/i.test(hold))),
    unapproved: referred.filter(
      ({ metadata }) =>
        mark &&
        !isTerminating({ metadata }) &&
        Object.values(metadata.annotations ?? {}).some((value) => value.includes(mark)),
    ),
    unread: unique(wider.flatMap(({ unread }) => unread).map(({ type }) => qualifiedResource(type))),
    isStranded: namespace !== undefined && (await isNamespaceGone(namespace, view)),
    collector: await gatherCollectorFacts(related.uncollected, view),
    dryRun,
    refusedRemoval,
    refusedWrite: refusedRemoval ? undefined : await gatherRefusalNamedIn(messages, view),
    untried: dryRun.state === 'unknown' ? await webhooksOn(object, 'UPDATE', view) : [],
  };
}

function showsTrouble({ controller, log }: Work): boolean {
  return hasOwnError(log) || isDown(controller) || foundNoController(controller);
}

/** Many controllers wait in silence until their finalizer is the last. So one that is in trouble comes first. */
async function blockingFinalizer(object: KubeObject, reader: Reader): Promise<string | undefined> {
  const leading = leadingFinalizer(object);
  const [first, ...others] = foreignFinalizersOf(object).slice(0, MAX_FINALIZERS);
  if (first !== leading || first === undefined || others.length === 0) return leading;
  const own = await gatherWork(object, first, reader);
  if (showsTrouble(own) || own.controller.lastError) return leading;
  const works = await Promise.all(others.map((each) => gatherWork(object, each, reader)));
  // Credentials and a namespace are cleaned up last, since the other steps need them.
  const early = [first, ...others].find((each) => !/credential|secret|namespace/i.test(each));
  return works.find(showsTrouble)?.finalizer ?? early ?? leading;
}

export async function gatherFinalizerFacts(object: KubeObject, reader: Reader): Promise<FinalizerFacts> {
  const { view } = reader;
  const finalizer = isTerminating(object) && (await blockingFinalizer(object, reader));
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
