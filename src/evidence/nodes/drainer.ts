// Finds the programs that may be draining a node, and reads what they say about it.

import {
  controllerOf,
  createdAt,
  fullName,
  groupOf,
  isKind,
  isTerminating,
  labelOfObject,
  type Node,
  nameOf,
  type Pod,
} from '../../kube/kinds.ts';
import type { Drainer } from '../../kube/nodes/drain.ts';
import { isReady } from '../../kube/nodes/node.ts';
import { statusesOf } from '../../kube/pods/pod.ts';
import { type ClusterView, itemsIn } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import { foreignFinalizersOf } from '../../vendors/finalizers.ts';
import { isDown } from '../controllers/controller.ts';
import { healthOf, imagesOf, problemOf, type Runner, reportsReadyPod, userOf } from '../controllers/runners.ts';
import { readRbac, readWorkloads } from '../controllers/search.ts';
import { gatherWork } from '../finalizers/work.ts';
import { knownTypes } from '../objects/references.ts';
import { loggedErrorIn, type ReportedError } from '../objects/reported-errors.ts';
import { loggedErrors } from '../pods/logged-errors.ts';
import { podsOfWorkload } from '../pods/pods-of.ts';
import type { Reader } from '../reader.ts';

export interface DrainerReport {
  /** Such as `daemonset/kured in kube-system`. */
  readonly who: string;
  readonly runner?: Runner;
  /** It works on this node alone, so all that it says is about this drain. */
  readonly isForNode?: boolean;
  readonly errors: readonly ReportedError[];
  /** Its latest line about the node, if it has no error. */
  readonly lastLine?: string | undefined;
  /** Completes a sentence about it, if it does not run. */
  readonly down?: string | undefined;
}

export interface DrainInProgress {
  readonly node: Node;
  /** The pods on the node, and those of them that have yet to be evicted. */
  readonly pods: readonly Pod[];
  readonly movable: readonly Pod[];
  readonly drainer: Drainer | undefined;
  readonly since: number;
}

const MAINTENANCE = /drain|cordon|upgrade|reboot|maintenance/;
const TOOLS = new RegExp(
  `${MAINTENANCE.source}|kured|termination-handler|remediation|lifecycle-manager|cyclops|brupop|update-(agent|operator)|` +
    'machine-(config-(daemon|controller)|controller|api-controller)|config-daemon|gpu-operator|driver-daemonset',
);
/** These have an opinion of every node, which matters only if they are removing this one. */
const AUTOSCALERS = /karpenter|cluster-autoscaler/;
const CLOUD_CONTROLLERS = /cloud-controller|cloud-provider|-ccm\b/;
/** The kinds that ask an operator to drain one node. */
const REQUESTS = /Maintenance$|Drain(Request)?$|Reboot|Remediation$|Node(Upgrade|Update|State|Replacement|Operation)$/;
const NODE_MANAGERS = /(node|machine)[\w-]{0,20}(operator|controller|manager|rotat|roll)|^rancher /;
const MAX_TOOLS = 6;

interface Ranked {
  readonly runner: Runner;
  readonly rank: number;
}

/** The labels and annotations in which a tool keeps how far it has come with the node. */
export function stateMarksOf({ metadata }: Node): [string, string][] {
  return Object.entries({ ...metadata.labels, ...metadata.annotations }).filter(
    ([key, value]) =>
      /^[\w.-]{1,63}$/.test(value) &&
      !/^(false|done|idle)$/i.test(value) &&
      (MAINTENANCE.test(key.toLowerCase()) || /[/-]state$/.test(key)),
  );
}

export function isJobFor(node: Node, runner: Runner): boolean {
  const name = nameOf(node);
  const isForNode =
    `-${nameOf(runner)}-`.includes(`-${name}-`) || Object.values(runner.metadata.labels ?? {}).includes(name);
  const containers = isKind(runner, 'Pod') ? statusesOf(runner).map((each) => each.name ?? '') : [];
  // A static pod is named after its node too, but the Node owns it.
  const runsOnce = runner.kind === 'Job' || (controllerOf(runner)?.kind ?? 'Job') === 'Job';
  return (
    isForNode &&
    runsOnce &&
    !isTerminating(runner) &&
    [nameOf(runner), ...containers].some((each) => MAINTENANCE.test(each))
  );
}

function failedAt(pod: Pod): number | undefined {
  const ends = statusesOf(pod).map(({ state, lastState }) => (state?.waiting ? lastState : state)?.terminated);
  return parseTime(ends.find((each) => each?.exitCode)?.finishedAt);
}

/** The latest attempt that has ended decides, or else the one under way. One that failed before the cordon is old. */
export async function gatherDrainJob({ node, pods, since }: DrainInProgress, reader: Reader): Promise<DrainerReport[]> {
  const attempts = pods.filter((each) => isJobFor(node, each)).sort((a, b) => createdAt(b) - createdAt(a));
  const pod = attempts.find((each) => each.status?.phase === 'Succeeded' || failedAt(each)) ?? attempts[0];
  if (!pod || pod.status?.phase === 'Succeeded' || (failedAt(pod) ?? since) < since) return [];
  const { kind = 'Pod', name = nameOf(pod) } = controllerOf(pod) ?? {};
  const errors = await loggedErrors({ object: pod, writers: [pod], since: createdAt(pod) }, reader);
  const down = problemOf(pod)?.endsWith('PodInitializing') && !failedAt(pod) ? undefined : problemOf(pod);
  return [{ who: `${kind} ${pod.metadata.namespace}/${name}`, runner: pod, isForNode: true, errors, down }];
}

async function ofJobsElsewhere(drain: DrainInProgress, reader: Reader): Promise<DrainerReport[]> {
  if (drain.pods.some((pod) => isJobFor(drain.node, pod))) return [];
  const jobs = itemsIn(await reader.view.list('Job')).filter((job) => isJobFor(drain.node, job));
  const pods = await Promise.all(jobs.slice(-MAX_TOOLS).map((job) => podsOfWorkload('Job', job, reader.view)));
  return gatherDrainJob({ ...drain, pods: pods.flatMap(itemsIn) }, reader);
}

async function ofRequests({ node }: DrainInProgress, reader: Reader): Promise<DrainerReport[]> {
  const types = (await knownTypes(reader.view)).filter(({ kind }) => REQUESTS.test(kind));
  const name = nameOf(node);
  const requests = (await Promise.all(types.map((type) => reader.view.list(type))))
    .flatMap(itemsIn)
    .filter((each) => nameOf(each) === name || each.references?.some((reference) => reference.name === name));
  return Promise.all(
    requests.slice(0, 2).map(async (request) => {
      const [finalizer = `${groupOf(request.apiVersion ?? '')}/`] = foreignFinalizersOf(request);
      const { controller, errors } = await gatherWork(request, finalizer, reader, [name]);
      const who = controller.name
        ? `${controller.name} in ${controller.namespace}`
        : `the controller of ${request.kind} ${nameOf(request)}`;
      const down = isDown(controller) ? `is down: ${controller.clue}` : undefined;
      return { who, isForNode: true, errors, down };
    }),
  );
}

/** Below this rank, a workload only has the means to drain, so no more than its errors about a drain count. */
const LIKELY = 2;

/** The projects that keep their state on the Node, as `sriovnetwork` in `sriovnetwork.openshift.io/state`. */
function projectsOn(node: Node): string[] {
  return stateMarksOf(node).map(([key]) => key.split(/[./]/)[0] ?? '');
}

/** By its name, its marks on the Node, or RBAC that lets it both cordon and evict. */
async function toolsFor({ node, movable, drainer }: DrainInProgress, view: ClusterView): Promise<Ranked[]> {
  const { runners } = await readWorkloads(view);
  // With nothing left to evict, the answer must not depend on the right to read RBAC.
  const rbac = movable.length > 0 ? (await readRbac(view)).rbac : undefined;
  const [nodes, projects] = [{ group: '', resource: 'nodes' }, projectsOn(node)];
  const byRbac = (user: string): number => {
    if (!rbac?.allows(user, 'create', { group: '', resource: 'pods/eviction' })) return 0;
    const { namesResource, verbs } = rbac.accessOf(user, nodes);
    return namesResource ? LIKELY + 1 : Number(verbs.length > 0) / 2;
  };
  const rankOf = (runner: Runner): number => {
    const names = [nameOf(runner), ...imagesOf(runner)].join(' ');
    const autoscaler = AUTOSCALERS.exec(names)?.[0];
    if (autoscaler) return autoscaler === drainer?.tool.toLowerCase() ? 2 * LIKELY : 0;
    if (CLOUD_CONTROLLERS.test(names)) return isReady(node) ? 0 : 2 * LIKELY;
    const [word = ''] = nameOf(runner).split('-');
    const hasMark = word.length > 3 && projects.some((each) => each.startsWith(word));
    return (TOOLS.test(names) || hasMark ? LIKELY : Number(NODE_MANAGERS.test(names))) + byRbac(userOf(runner));
  };
  const ranked = runners.all.map((runner) => ({ runner, rank: rankOf(runner) })).filter(({ rank }) => rank > 0);
  return ranked.sort((a, b) => b.rank - a.rank);
}

async function ofTool({ runner, rank }: Ranked, drain: DrainInProgress, reader: Reader): Promise<DrainerReport[]> {
  const { node, pods, movable, since } = drain;
  const agent = runner.kind === 'DaemonSet' && pods.find((pod) => controllerOf(pod)?.name === nameOf(runner));
  const who = agent ? `pod ${fullName(agent)}` : `${labelOfObject(runner)} in ${runner.metadata.namespace}`;
  const aliases = [node, ...movable.slice(0, 5)].map(nameOf);
  const log = await reader.logs?.({ object: agent || node, aliases, writers: [agent || runner], since });
  const errors = log?.error ? [loggedErrorIn(log.error, reader.view.now())] : [];
  if (rank < LIKELY) return errors.some(({ message }) => /drain|evict|cordon/i.test(message)) ? [{ who, errors }] : [];
  const lastLine = errors.length === 0 && (log?.lastMentionAt ?? -1) >= since ? log?.lastMention : undefined;
  const down = agent ? problemOf(agent) : await troubleOf(runner, reader.view);
  return [{ who, runner: agent || runner, errors, lastLine, down }];
}

async function troubleOf(runner: Runner, view: ClusterView): Promise<string | undefined> {
  if (isKind(runner, 'Pod') || runner.kind === 'DaemonSet' || reportsReadyPod(runner)) return undefined;
  const pods = itemsIn(await podsOfWorkload(runner.kind ?? '', runner, view));
  const { state, text } = healthOf(runner, pods);
  return pods.length > 0 && state === 'failing' ? text : undefined;
}

/** The likeliest first. Only a drain that has stalled is worth these reads. */
export async function gatherDrainers(drain: DrainInProgress, reader: Reader): Promise<DrainerReport[]> {
  const tools = (await toolsFor(drain, reader.view)).slice(0, MAX_TOOLS);
  const reports = await Promise.all([
    ofJobsElsewhere(drain, reader),
    ofRequests(drain, reader),
    ...tools.map((tool) => ofTool(tool, drain, reader)),
  ]);
  return reports.flat();
}
