import type { Api } from '../../cluster/client/api.ts';
import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { knownTypes } from '../../evidence/objects/references.ts';
import { identityOf, isKind, isTerminating } from '../../kube/kinds.ts';
import { gracePathOf, type WorkloadKind } from '../../kube/pods/workload-table.ts';
import { itemsIn } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { uniqueBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { some } from '../../util/text.ts';
import { explainAll } from '../why/explain-all.ts';
import { allSuspects, coreSuspects } from '../why/survey.ts';
import { StandingExceptions } from './exceptions.ts';
import type { AuditOutcome } from './formats.ts';
import { Gaps } from './gaps.ts';
import { scanCluster } from './scan.ts';
import { scanViews } from './scan-views.ts';

export interface AuditOptions {
  readonly api: Api;
  readonly policy: Policy;
  /** Undefined for all of them. */
  readonly namespace: string | undefined;
  readonly onProgress: (text: string) => void;
}

function hasGrace(row: WorkloadKind | undefined): boolean {
  return row !== undefined && gracePathOf(row) !== undefined;
}

export async function auditCluster({
  api,
  policy,
  namespace,
  onProgress,
}: AuditOptions): Promise<Omit<AuditOutcome, 'version'>> {
  const gaps = new Gaps();
  const live = liveView(api, {
    onProgress: (resource, read) => onProgress(`Read ${read} ${resource}...`),
  });
  const memo = batched(live);
  const view = gaps.watch(memo, 'verdict');

  // A misspelt name would otherwise look like a clean namespace.
  const home = namespace ? await view.get('Namespace', namespace) : undefined;
  if (home?.state === 'absent') throw new UserError(`there is no namespace ${namespace}.`);
  const pods = itemsIn(await gaps.watch(memo, 'subject').list('Pod', { namespace, terminating: true }));
  if (namespace) await gaps.watch(memo, 'verdict').list('PersistentVolumeClaim', { namespace, terminating: true });
  const core = await coreSuspects(namespace, view);
  const searching = gaps.watch(memo, 'search');
  const others = await allSuspects(namespace, searching);
  const first = await explainAll(pods, { view, policy, onProgress });
  const rest = uniqueBy([...core, ...others.objects], identityOf).filter(
    (each) => !(isKind(each, 'Pod') && isTerminating(each)),
  );
  const chains = [...first, ...(await explainAll(rest, { view: searching, policy, onProgress }))];

  const custom = (await knownTypes(searching)).filter((type) => hasGrace(policy.workloads.of(type)));
  const misnamed = custom.filter((type) => policy.workloads.of(type)?.resource !== type.resource);
  const exceptions = new StandingExceptions(live.now());
  const scan = await scanCluster({
    api,
    policy,
    namespace,
    gaps,
    views: scanViews(live, gaps, namespace ? undefined : pods),
    custom,
    onObject: (type, object) => exceptions.note(type, object),
    onProgress: (resource, judged) => onProgress(`Judged ${judged} objects, now ${resource}...`),
  });
  if (scan.kinds.size === 0) {
    const where = namespace ? `namespace ${namespace}` : 'all namespaces';
    throw new UserError(`could not list pods or any workload in ${where}: ${gaps.reasonFor('Pod')}.`);
  }
  scan.errors.push(
    ...misnamed.map(({ kind, resource }) => `the policy's workloads must give the resource of ${kind} as ${resource}.`),
  );
  await exceptions.readOtherKinds(api, namespace, gaps);
  const stuck = chains.filter(({ diagnosis }) => diagnosis.stuck);
  const found = stuck.length > 0 || scan.findings.some(({ action }) => action === 'deny');
  if (home?.state === 'unknown' && scan.objects === 0 && !found)
    scan.errors.push(`cannot check that namespace ${namespace} exists (${home.reason}), and it has no workloads.`);
  const { unread, blind, failed } = gaps.coverage();
  // What was found stands. But "nothing found" is an answer only if nothing was hidden.
  const incomplete = failed || (!found && blind.length > 0);
  const errors = [...scan.errors, ...(incomplete ? [`the audit is incomplete without ${some(blind, 5)}.`] : [])];
  return {
    findings: scan.findings,
    exceptions: exceptions.all,
    stuck,
    unread,
    errors,
    found,
    failed: errors.length > 0,
    objects: scan.objects,
    namespace,
    namespacesSeen: namespace ? [namespace] : [...scan.namespaces],
    now: live.now(),
    rules: policy.rules,
  };
}
