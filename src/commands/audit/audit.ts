import { batched } from '../../cluster/views/batched.ts';
import { liveView } from '../../cluster/views/live.ts';
import { knownTypes } from '../../evidence/objects/references.ts';
import { identityOf, isKind, isTerminating } from '../../kube/kinds.ts';
import { itemsIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { listNames, sanitize } from '../../util/text.ts';
import { NotHere } from '../why/bad-scope.ts';
import { explainAll } from '../why/explain-all.ts';
import { allSuspects, coreSuspects } from '../why/survey.ts';
import { ActiveExceptions } from './exceptions.ts';
import type { AuditOutcome } from './formats.ts';
import { Gaps } from './gaps.ts';
import { protectionFindings } from './protection.ts';
import { type AuditOptions, scanCluster } from './scan.ts';

export async function auditCluster(options: AuditOptions): Promise<AuditOutcome> {
  const { api, policy, namespace, onProgress } = options;
  const gaps = new Gaps();
  const live = liveView(api, { onProgress: (resource, read) => onProgress(`Read ${read} ${resource}...`) });
  const memo = batched(live);
  const view = gaps.watch(memo, 'verdict');

  // A misspelt name would otherwise look like a clean namespace.
  const home = namespace ? await view.get('Namespace', namespace) : undefined;
  if (home?.state === 'absent') throw new NotHere(`there is no namespace ${namespace}.`);
  const pods = itemsIn(await gaps.watch(memo, 'subject').list('Pod', { namespace, terminating: true }));
  if (namespace) await view.list('PersistentVolumeClaim', { namespace, terminating: true });
  const core = await coreSuspects(namespace, view);
  const searching = gaps.watch(memo, 'search');
  const others = await allSuspects(namespace, searching);
  const first = await explainAll(pods, { view, policy, onProgress });
  const rest = uniqueBy([...core, ...others.objects], identityOf).filter(
    (each) => !(isKind(each, 'Pod') && isTerminating(each)),
  );
  const chains = [...first, ...(await explainAll(rest, { view: searching, policy, onProgress }))];

  const types = await knownTypes(searching);
  const exceptions = new ActiveExceptions(live.now());
  const terminating = namespace ? undefined : pods;
  const { findings, errors, namespaces, kinds, objects } = await scanCluster({
    ...options,
    live,
    terminating,
    gaps,
    types,
    exceptions,
  });
  if (kinds.size === 0) {
    const where = namespace ? `namespace ${namespace}` : 'all namespaces';
    throw new UserError(`could not list pods or any workload in ${where}: ${gaps.reasonFor('Pod')}.`);
  }
  findings.push(...(await protectionFindings({ ...options, view: searching, types })));
  await exceptions.readOtherKinds(api, namespace, gaps);
  const stuck = chains.filter(({ diagnosis }) => diagnosis.stuck);
  const found = stuck.length > 0 || findings.some(({ action }) => action === 'deny');
  if (home?.state === 'unknown' && objects === 0 && !found)
    errors.push(`found no workloads, and could not read namespace ${namespace} (${home.reason}). Check its name.`);
  const { unread, blind, failed } = gaps.coverage();
  // "Nothing found" is an answer only if everything was read.
  if (failed || (!found && blind.length > 0)) errors.push(`the audit is incomplete without ${listNames(blind, 5)}.`);

  return {
    findings,
    exceptions: exceptions.all,
    stuck,
    unread,
    errors,
    notes: [...unread.map(({ resource, reason }) => `could not read ${resource}: ${reason}`), ...errors].map(sanitize),
    found,
    failed: errors.length > 0,
    objects,
    namespace,
    namespacesSeen: namespace ? [namespace] : [...namespaces],
    now: live.now(),
    rules: policy.rules,
  };
}
