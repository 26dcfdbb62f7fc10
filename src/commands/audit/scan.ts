import { judge } from '../../admission/judge.ts';
import { A_PERSON, creationOf, removalOf } from '../../admission/simulated.ts';
import type { Api } from '../../cluster/client/api.ts';
import { pagesOf } from '../../cluster/client/pages.ts';
import { batched } from '../../cluster/views/batched.ts';
import { failureOf } from '../../cluster/views/live.ts';
import { ObjectIndex } from '../../cluster/views/object-index.ts';
import { builtInKind } from '../../evidence/pods/exclusivity.ts';
import type { Request } from '../../kube/admission/request.ts';
import {
  controllerOf,
  fullName,
  groupOf,
  isTerminating,
  type Kind,
  type KubeObject,
  kindKey,
  type Pod,
  type ResourceType,
  resourceTypeOf,
  type TypeRef,
} from '../../kube/kinds.ts';
import { isFinished, isMirror, needsKubelet } from '../../kube/pods/pod.ts';
import { gracePathOf } from '../../kube/pods/workload-table.ts';
import { around, type ClusterView, itemsIn, type ListLookup, omitted, type Query } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { mayMatch } from '../../rules/custom/match.ts';
import { deleteWillHang } from '../../rules/delete-will-hang.ts';
import type { PlacedFinding } from '../../rules/finding.ts';
import { unique } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { messageOf } from '../../util/errors.ts';
import type { ActiveExceptions } from './exceptions.ts';
import type { Gaps, Purpose } from './gaps.ts';

/** Owners come before what they own. */
const SCANNED: readonly Kind[] = [
  'StatefulSet',
  'Deployment',
  'DaemonSet',
  'CronJob',
  'ReplicationController',
  'PodTemplate',
  'Job',
  'ReplicaSet',
  'Pod',
  'PodDisruptionBudget',
];

export interface AuditOptions {
  readonly api: Api;
  readonly policy: Policy;
  /** Undefined for all of them. */
  readonly namespace: string | undefined;
  readonly onProgress: (text: string) => void;
}

interface ScanOptions extends AuditOptions {
  readonly live: ClusterView;
  /** Every Terminating pod of the cluster, where those were read. */
  readonly terminating: readonly Pod[] | undefined;
  readonly gaps: Gaps;
  readonly types: readonly ResourceType[];

  readonly exceptions: ActiveExceptions;
}

interface Scan {
  readonly findings: PlacedFinding[];

  readonly errors: string[];
  readonly namespaces: Set<string>;
  /** The kinds that were read to their end, by `kindKey`. */
  readonly kinds: Set<string>;
  objects: number;
}

/** Whether the object will never run a pod again, or is an old revision. */
function isHistory(kind: TypeRef, object: KubeObject): boolean {
  const { spec, status } = object as Pod & { spec?: { replicas?: number } };
  if (kind === 'Pod') return isFinished(object as Pod) || isMirror(object as Pod);
  if (kind === 'ReplicaSet') return spec?.replicas === 0 && controllerOf(object) !== undefined;
  const ends = (status?.conditions ?? []).filter(({ type }) => type === 'Complete' || type === 'Failed');
  return kind === 'Job' && ends.some((condition) => condition.status === 'True');
}

/** A PodTemplate runs no pod, and the `view` role cannot list it. An unlisted custom kind is never denied. */
function purposeOf(kind: TypeRef, policy: Policy): Purpose {
  const isSecondary =
    typeof kind === 'string'
      ? ['PodTemplate', 'PodDisruptionBudget'].includes(kind)
      : !policy.workloads.of(kind)?.listed;
  return isSecondary ? 'verdict' : 'subject';
}

/**
 * The lookups of a scan, remembered only for as long as they can be asked again. Nodes and PVs are kept throughout,
 * a namespace's PVCs until the scan has left it, and pods only if they are terminating.
 */
function scanViews({ live, gaps, terminating }: ScanOptions): (namespaces: readonly string[]) => ClusterView {
  // A list that is only tried in place of many gets may be refused with nothing lost, so it is not a gap.
  const fresh = (): ClusterView => gaps.watch(batched(live), 'verdict');
  const shared = fresh();
  const index = terminating && new ObjectIndex(terminating);
  let previous = new Map<string, ClusterView>();

  /** The forecast lists each node's pods, which adds up to all pods. It needs only the Terminating ones. */
  async function pods(query: Query): Promise<ListLookup<Pod>> {
    const partial = index?.select(query) ?? itemsIn(await shared.list('Pod', { ...query, terminating: true }));
    return { ...omitted('an audit keeps only terminating pods'), partial };
  }

  return (namespaces) => {
    // Lists come in order of namespace, so one that is not on this page is done with.
    const local = new Map(namespaces.map((name) => [name, previous.get(name) ?? fresh()]));
    previous = local;
    return around(shared, ({ type, name, ...query }) => {
      const view = local.get(query.namespace ?? '') ?? shared;
      if (name !== undefined) return view.get(type, name, query.namespace);
      return type === 'Pod' ? pods(query) : view.list(type, query);
    });
  };
}

/** The kinds whose creation a custom rule judges. An audit reads no Secret. */
function typesOfCustomRules({ types, policy, namespace }: ScanOptions): ResourceType[] {
  return types.filter(({ apiVersion, resource, namespaced }) => {
    const route = { operation: 'CREATE', group: groupOf(apiVersion), resource } as const;
    const isJudged = policy.file.customRules?.some(({ matchConstraints }) => mayMatch(matchConstraints, route));
    return isJudged && (namespaced || !namespace) && `${apiVersion}/${resource}` !== 'v1/secrets';
  });
}

/** One pass over a cluster's workloads and pods, a page at a time. It keeps findings, and no object. */
export async function scanCluster(options: ScanOptions): Promise<Scan> {
  const { api, policy, namespace, gaps, types, exceptions, onProgress } = options;
  const views = scanViews(options);
  const scan: Scan = { findings: [], errors: [], namespaces: new Set(), kinds: new Set(), objects: 0 };
  const reportedByOwner = new Set<string>();

  async function findingsOn(request: Request, object: KubeObject, view: ClusterView): Promise<PlacedFinding[]> {
    const onRuleError = (rule: string, error: unknown): void => {
      scan.errors.push(`${rule} could not check ${request.kind} ${fullName(object)}: ${messageOf(error)}`);
    };
    const { findings } = await judge(request, { policy, view, onRuleError });
    return findings.map((finding) => ({
      ...finding,
      uid: object.metadata.uid,
      apiVersion: (request.object ?? request.oldObject)?.apiVersion,
    }));
  }

  /** What a workload makes is judged only where the workload itself cannot be, as with an operator's pods. */
  async function judgeSpec(kind: TypeRef, object: KubeObject, view: ClusterView): Promise<PlacedFinding[]> {
    const owner = controllerOf(object);
    const ownerTells = owner && (builtInKind(owner) || policy.workloads.of(owner)?.podTemplate);
    if ((ownerTells && scan.kinds.has(kindKey(owner))) || isHistory(kind, object)) return [];
    return findingsOn(creationOf(kind, object, A_PERSON), object, view);
  }

  async function forecast(pod: Pod, view: ClusterView): Promise<PlacedFinding[]> {
    const findings = needsKubelet(pod) ? await findingsOn(removalOf('Pod', pod, A_PERSON), pod, view) : [];
    return findings.filter(({ rule }) => rule === deleteWillHang.id);
  }

  /** Pods of one owner are copies. An operator's workloads are not, since each has its own template. */
  function oncePerOwner(object: KubeObject, findings: readonly PlacedFinding[]): PlacedFinding[] {
    const owner = controllerOf(object)?.uid;
    return findings.filter(({ kind, rule, path }) => {
      if (!owner || kind !== 'Pod') return true;
      const key = `${owner} ${rule} ${path}`;
      return !reportedByOwner.has(key) && reportedByOwner.add(key);
    });
  }

  async function judgePage(kind: TypeRef, objects: readonly KubeObject[]): Promise<void> {
    const namespaces = unique(objects.map(({ metadata }) => metadata.namespace ?? ''));
    const view = views(namespaces);
    const findings = await flatMapAsync(
      objects.filter((object) => !isTerminating(object)),
      async (object) => [
        {
          object,
          spec: await judgeSpec(kind, object, view),
          hangs: kind === 'Pod' ? await forecast(object as Pod, view) : [],
        },
      ],
    );
    for (const { object, spec, hangs } of findings) scan.findings.push(...oncePerOwner(object, spec), ...hangs);
    if (!forCustomRules.includes(kind as ResourceType)) for (const object of objects) exceptions.note(kind, object);
    for (const name of namespaces) scan.namespaces.add(name);
    scan.objects += objects.length;
    onProgress(`Checked ${scan.objects} objects, now ${resourceTypeOf(kind).resource}...`);
  }

  const custom = types.filter((type) => {
    const row = policy.workloads.of(type);
    return row && gracePathOf(row);
  });
  const scanned = [...custom, ...SCANNED];
  const forCustomRules = typesOfCustomRules(options).filter((type) => !scanned.map(kindKey).includes(kindKey(type)));
  for (const type of custom)
    if (policy.workloads.of(type)?.resource !== type.resource)
      scan.errors.push(`in the policy's workloads, set the resource of ${type.kind} to ${type.resource}.`);
  for (const kind of [...scanned, ...forCustomRules])
    try {
      // Not pruned, since rules read hook commands and the traces of an apply.
      for await (const { items } of pagesOf(api, kind, { namespace })) await judgePage(kind, items as KubeObject[]);
      scan.kinds.add(kindKey(kind));
    } catch (error) {
      gaps.add(kind, failureOf(error), purposeOf(kind, policy));
    }
  return scan;
}
