import pMap from 'p-map';
import type { Outline, Tracked } from '../cluster/client/watch.ts';
import { liveView } from '../cluster/views/live.ts';
import { probeAdmission } from '../cluster/views/probe.ts';
import { diagnosePod } from '../diagnosis/pods/diagnose.ts';
import { stuckAfterOf } from '../diagnosis/pods/situation.ts';
import { lookUpNode, type NodeFacts } from '../evidence/nodes/node-facts.ts';
import { gatherPodFacts } from '../evidence/pods/gather.ts';
import { describePod } from '../explain/pods/pod.ts';
import { refusalByImpact } from '../gate/decisions/impact.ts';
import { refusalOf } from '../gate/decisions/pod.ts';
import { impactOfRemoving } from '../gate/gate.ts';
import { fullName, isKind, isTerminating, type KubeObject, nameOf, type Pod } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { rebootMarkOf } from '../kube/nodes/reboot-signals.ts';
import { deletionOf } from '../kube/pods/pod.ts';
import { risksOf } from '../kube/pods/risks.ts';
import type { ClusterView, Probe } from '../kube/view.ts';
import type { Policy, Resolution } from '../policy/policy.ts';
import { resolveFor, settingsIn } from '../policy/resolve.ts';
import { noexecuteBeforeReboot } from '../rules/noexecute-before-reboot.ts';
import { messageOf } from '../util/errors.ts';
import type { Labels } from '../util/prune.ts';
import { Repeats } from '../util/repeats.ts';
import { sanitize, truncate } from '../util/text.ts';
import { earliest } from '../util/time.ts';
import { abridged, gistOf, isSmall, labelKeysOf } from './abridge.ts';
import type { Context } from './context.ts';
import { describeStuckPod, diagnoseObject, Inconclusive, throwIfTransient, withOnlyOwnClaims } from './holders.ts';
import { incidentKeyOf, type Stuck, settingsOf } from './stuck.ts';

/** Bounds how old a shared lookup can get, and how long the other steps wait for a sweep. */
const MAX_PER_SWEEP = 1000;
/** Explaining anything but a pod takes lists, so it is done less often. */
const HOLDER_SLOWDOWN = 4;

interface Notes {
  /** What the last look was made with. A change in either calls for another. */
  object?: KubeObject;
  policy?: Policy;
  dueAt: number;
  /** When it was first looked at. A cordon has no time of its own. */
  seenAt?: number;
  /** It has no deletion time, and is not examined yet. The last leader may have seen it stuck for hours. */
  tooEarly?: boolean;
  /** The abridged pod, until `object` changes. One that is still large is read for each look instead. */
  pod?: Pod | undefined;
  /** Where the watch left them out: those that `policy` selects on. */
  labels?: Labels | undefined;
  /** For a pod that was not stuck: nothing can make it so before this time, while its node stays as it is. */
  notStuckUntil?: { readonly until: number; readonly nodeName: string; readonly node: string } | undefined;
  stuck?: Stuck | undefined;
  /** When it last passed from one incident's subject to another's. */
  movedAt?: number;
}

interface Pass extends Pick<Stuck, 'settings' | 'dryRun'> {
  readonly tracked: Tracked;
  readonly object: Outline;
  readonly notes: Notes;
  readonly view: ClusterView;
  readonly policy: Policy;
  readonly resolution: Resolution;
  /** On the monotonic clock. */
  readonly sweptAt: number;
}

type Unresolved = Omit<Pass, 'resolution' | 'settings' | 'dryRun'>;
type Findings = Pick<Stuck, 'diagnosis' | 'root' | 'risks' | 'refusal'> & { readonly rebooting: boolean };

function stateOf({ lookup, health, object }: NodeFacts): string {
  return [lookup.state, health?.downSince, object?.status?.nodeInfo?.bootID].join();
}

function isRebooting(node: NodeFacts | undefined, { settings }: Resolution): boolean {
  const { signals } = settings.rule(noexecuteBeforeReboot).options;
  return node?.object !== undefined && rebootMarkOf(node.object, signals)?.strength === 'now';
}

function risksIn(pod: Pod): string[] {
  const noted = pod.metadata.annotations?.[ANNOTATIONS.risks];
  return noted ? sanitize(truncate(noted, 200)).split(',') : risksOf(pod.spec);
}

/** Decides what to examine and when, and keeps the results. A pod that ends on time costs no API call. */
export class Tracker {
  readonly #context: Context;
  readonly #notes = new Map<Tracked, Notes>();
  /** What was already terminating when the term began, and has no verdict yet. */
  #backlog: Set<Tracked> | undefined;
  readonly #repeats = new Repeats();
  readonly #atOnce: number;
  /** A node is left to this one, if it has the node's incident already. */
  readonly #podTracker: Tracker | undefined;

  constructor(context: Context, atOnce: number, podTracker?: Tracker) {
    this.#context = context;
    this.#atOnce = atOnce;
    this.#podTracker = podTracker;
  }

  get stuck(): Stuck[] {
    return [...this.#notes.values()].flatMap(({ stuck }) => stuck ?? []);
  }

  /** Whether an object's absence from `stuck` means that it is not stuck. */
  get complete(): boolean {
    return this.#backlog?.size === 0;
  }

  /** Whether every verdict was reached under the policy that is in force. */
  get upToDate(): boolean {
    const policy = this.#context.policy();
    return [...this.#notes.values()].every((notes) => !notes.stuck || notes.policy === policy);
  }

  /** `listed` says that `terminating` leaves nothing out. */
  async sweep(terminating: readonly Tracked[], listed: boolean): Promise<void> {
    const { newView, term, clock } = this.#context;
    this.keepOnly(terminating);
    if (listed) this.#backlog ??= new Set(terminating.filter((tracked) => !this.#notes.get(tracked)?.policy));
    const [policy, now, sweptAt] = [this.#context.policy(), clock.now(), clock.monotonic()];
    const due = terminating
      .map((tracked) => {
        const notes = this.#notes.get(tracked) ?? { dueAt: 0 };
        this.#notes.set(tracked, notes);
        const changed = notes.object !== tracked.object || notes.policy !== policy;
        return { tracked, notes, dueAt: changed ? 0 : notes.dueAt };
      })
      .filter(({ dueAt }) => dueAt <= now)
      .sort((a, b) => a.dueAt - b.dueAt);
    const view = newView();
    await pMap(
      due.slice(0, MAX_PER_SWEEP),
      async ({ tracked, notes }) => {
        if (!term.mayAct()) return;
        const { object } = tracked;
        if (notes.object !== object) notes.pod = undefined;
        if (notes.object !== object || notes.policy !== policy) notes.labels = undefined;
        const pass = { tracked, object, notes, view, policy, sweptAt };
        const resolution = await this.#resolve(pass);
        await this.#visit({ ...pass, resolution, ...settingsOf(resolution) });
      },
      { concurrency: this.#atOnce },
    );
  }

  /** Reads labels that the watch omitted, only if an override needs them. If that fails, the override is undecided. */
  async #resolve(pass: Unresolved): Promise<Resolution> {
    const { tracked, object, notes, view, policy } = pass;
    if (!object.labelsOmitted || labelKeysOf(policy).size === 0) return resolveFor(policy, object, view);
    notes.labels ??= (await this.#read(pass).catch(() => undefined))?.metadata.labels;
    const { labels } = notes;
    if (labels) return resolveFor(policy, { ...object, metadata: { ...object.metadata, labels } }, view);
    const { name, namespace = name } = object.metadata;
    return policy.resolve({ kind: tracked.kind, namespace, name, labels }, view.now());
  }

  keepOnly(terminating: readonly Tracked[]): void {
    const present = new Set(terminating);
    for (const known of [this.#notes, this.#backlog])
      for (const tracked of known?.keys() ?? []) if (!present.has(tracked)) known?.delete(tracked);
  }

  async #visit(pass: Pass): Promise<void> {
    const { tracked, object, notes, view, policy, settings, dryRun } = pass;
    const { recheck, log } = this.#context;
    let next: number | undefined;
    try {
      next = await this.#examine(pass);
      if (!notes.tooEarly) this.#backlog?.delete(tracked);
      this.#repeats.clear();
    } catch (error) {
      const message = messageOf(error);
      const level = error instanceof Inconclusive ? this.#repeats.levelFor(message) : 'warn';
      log[level]({ kind: tracked.kind, object: fullName(object), error: message }, 'could not examine');
      notes.notStuckUntil = undefined;
      notes.stuck &&= { ...notes.stuck, settings, dryRun };
    }
    const period = recheck * (tracked.kind === 'Pod' ? 1 : HOLDER_SLOWDOWN);
    // Routine looks all fall due together, so that they share their lookups.
    const routine = (Math.floor(view.now() / period) + 1) * period;
    Object.assign(notes, { object, policy, dueAt: Math.min(routine, next ?? routine) });
  }

  /** Gives the time at which the verdict will change by itself, if it will. */
  async #examine(pass: Pass): Promise<number | undefined> {
    const { tracked, object, notes, view, settings } = pass;
    const deletion = deletionOf(object, view.now());
    notes.seenAt ??= view.now();
    const soonest = (deletion?.began ?? notes.seenAt) + stuckAfterOf(object, settings);
    notes.tooEarly = !deletion && view.now() < soonest;
    if (view.now() < soonest && !deletion?.overflowed) {
      // A second delete moves the deadline, so an earlier verdict no longer holds.
      notes.stuck = notes.notStuckUntil = undefined;
      return soonest;
    }
    if (await this.#isStillNotStuck(pass)) return notes.notStuckUntil?.until;
    const findings = await (tracked.kind === 'Pod' ? this.#examinePod(pass) : this.#examineHolder(pass));
    const stuckAt = findings?.diagnosis.stuckAt;
    notes.stuck = findings?.diagnosis.stuck ? this.#verdict(pass, findings, deletion?.began ?? 0) : undefined;
    if (!notes.stuck) return stuckAt;
    const early = notes.stuck.refusal?.code === 'too-early';
    return early ? (stuckAt ?? 0) + settings.resolve.after : undefined;
  }

  /** A pod with a week of grace costs only the lookups of its node, which it shares. */
  async #isStillNotStuck({ object, notes, view, policy }: Pass): Promise<boolean> {
    const { notStuckUntil } = notes;
    if (!notStuckUntil || notes.object !== object || notes.policy !== policy) return false;
    return (
      view.now() < notStuckUntil.until && stateOf(await lookUpNode(notStuckUntil.nodeName, view)) === notStuckUntil.node
    );
  }

  /** Undefined once it has gone. This is never batched: a list would bring the healthy ones too. */
  async #read({ tracked, object, policy }: Unresolved): Promise<KubeObject | undefined> {
    const lookup = await liveView(this.#context.api).get(tracked.type, nameOf(object), object.metadata.namespace);
    if (lookup.state === 'unknown') throw new Inconclusive(lookup.reason);
    return lookup.state === 'found' && lookup.value.metadata.uid === tracked.uid
      ? abridged(lookup.value, policy)
      : undefined;
  }

  async #examinePod(pass: Pass): Promise<Findings | undefined> {
    const { notes, view, resolution, settings, dryRun } = pass;
    const pod = notes.pod ?? (await this.#read(pass));
    if (!isKind(pod, 'Pod')) return undefined;
    notes.pod ??= isSmall(pod) ? pod : undefined;
    // A probe is a dry run, but the API server's audit log records it as a write.
    const { api, probeAdmission: mayProbe } = this.#context;
    const probe: Probe | undefined = mayProbe && !dryRun ? (object) => probeAdmission(api, object) : undefined;
    const facts = await gatherPodFacts(pod, view, settings.workloads, probe);
    const { node, now } = facts;
    const diagnosis = describePod(diagnosePod(facts, settings));
    // If the node cannot be read, a pod on a dead node would seem to have recovered.
    if (node && (notes.stuck || !diagnosis.stuck))
      for (const lookup of [node.lookup, node.lease]) throwIfTransient(lookup);
    const until = diagnosis.stuckAt ?? Number.POSITIVE_INFINITY;
    notes.notStuckUntil = node && !diagnosis.stuck ? { until, nodeName: node.name, node: stateOf(node) } : undefined;
    const told = diagnosis.stuck ? await describeStuckPod(facts, diagnosis, view) : diagnosis;
    return {
      diagnosis: told,
      root: told,
      risks: risksIn(pod),
      refusal:
        refusalOf({ pod, node, diagnosis, policy: resolution, now }, 'watchdog') ??
        refusalByImpact(pod, await impactOfRemoving([pod], withOnlyOwnClaims(facts, view))),
      rebooting: isRebooting(node, resolution),
    };
  }

  async #examineHolder(pass: Pass): Promise<Findings | undefined> {
    const { object, view, policy, resolution } = pass;
    // Explaining a dead node would diagnose each of its stuck pods a second time.
    const isThere = ({ root }: Stuck): boolean => root.cause !== 'finalizer' && root.node === nameOf(object);
    if (!isTerminating(object) && this.#podTracker?.stuck.some(isThere)) return undefined;
    const whole = await this.#read(pass);
    if (!whole) return undefined;
    const { diagnosis, root } = await diagnoseObject(whole, {
      view,
      settingsFor: settingsIn(policy, view),
      reach: 'built-in',
    });
    const node = root.node ? await lookUpNode(root.node, view) : undefined;
    return { diagnosis, root, risks: [], rebooting: isRebooting(node, resolution) };
  }

  #verdict(
    { tracked, notes, view, settings, dryRun, sweptAt }: Pass,
    { rebooting, ...findings }: Findings,
    deletedAt: number,
  ): Stuck {
    // Nothing records since when a PDB has blocked a drain, so that is timed from when we first saw it.
    const since = earliest([notes.stuck?.since, deletedAt ? findings.diagnosis.stuckAt : undefined]) ?? view.now();
    // A namespace outlives the pod that held it by a few seconds, and that is no new incident.
    if (notes.stuck && incidentKeyOf(notes.stuck.root) !== incidentKeyOf(findings.root)) notes.movedAt = view.now();
    const { after, rebootHold } = settings.notify;
    const notifyAt = Math.max(since, notes.movedAt ?? since) + after + (rebooting ? rebootHold : 0);
    const diagnosis = gistOf(findings.diagnosis);
    return {
      diagnosis,
      root: findings.root === findings.diagnosis ? diagnosis : gistOf(findings.root),
      // These quote annotations, and a slice of a string keeps all of it alive.
      ...structuredClone({ risks: findings.risks, refusal: findings.refusal }),
      tracked,
      settings,
      dryRun,
      since,
      deletedAt,
      notifyAt,
      examinedAt: sweptAt,
    };
  }
}
