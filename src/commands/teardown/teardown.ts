// The plan of `teardown`: deleting in an order that finishes.
import type { Api } from '../../cluster/client/api.ts';
import { lookUpRegistrations } from '../../evidence/admission/registrations.ts';
import type { KubeObject } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { some } from '../../util/text.ts';
import { Backup } from '../backup/backup.ts';
import { fetchByUid, typesIn } from '../operation/current.ts';
import type { OperationStep, Plan } from '../operation/plan.ts';
import { impactOfTeardown, servedFrom } from './actions.ts';
import { consentRefusals } from './consent.ts';
import { controllerRefusals, controllersIn } from './controllers.ts';
import { lookUpGitOps } from './gitops.ts';
import { usersOf } from './in-use.ts';
import { podsLeftBy } from './leftovers.ts';
import type { Named } from './named.ts';
import { notFoundRefusals } from './not-found.ts';
import { notesOn, retainedVolumesOf } from './notes.ts';
import { deadWebhooksIn, notForTeardown, obstaclesTo } from './obstacles.ts';
import { orderOf } from './order.ts';
import { describe, Scope } from './scope.ts';
import { stepsOf } from './steps.ts';

export interface TeardownOptions {
  readonly api: Api;
  /** It must be a memo. */
  readonly view: ClusterView;
  readonly policy: Policy;
  /** That of the command. */
  readonly namespace: string;
  readonly ignoreNotFound: boolean;
  readonly backupFile: string | undefined;
}

/** Any step may be the first to write, since the objects of the earlier ones may be gone by then. */
function withBackup(
  steps: readonly OperationStep[],
  backup: Backup,
  objects: readonly KubeObject[],
  retained: readonly KubeObject[],
): OperationStep[] {
  let written: Promise<void> | undefined;
  const prepare = (): Promise<void> => {
    written ??= backup.write(objects, retained);
    return written;
  };
  return steps.map((step, index) => ({
    ...step,
    rbac: index === 0 ? [...(step.rbac ?? []), ...backup.rbacFor([...objects, ...retained])] : step.rbac,
    prepare,
  }));
}

export async function planTeardown(named: Named, options: TeardownOptions): Promise<Plan> {
  const { api, view, policy, namespace, ignoreNotFound, backupFile } = options;
  const title = `Tear down ${some([...named.present, ...named.gone].map(describe)) || 'nothing'}`;
  const outline = { operation: 'teardown', eventReason: 'Teardown', title };
  const [typeOf, registrations] = await Promise.all([typesIn(view), lookUpRegistrations(view)]);
  const never = notForTeardown(named.present);
  const mistyped = ignoreNotFound ? [] : await notFoundRefusals(named, namespace, view, typeOf);
  if (never.length + mistyped.length > 0)
    return { ...outline, notes: [], refusals: [...mistyped, ...never], steps: [], closing: '' };

  const served = servedFrom(named.present, registrations);
  const scope = new Scope(named, await impactOfTeardown(named.present, served, view));
  const [finalized, deadWebhooks, gitOps, leftovers] = await Promise.all([
    controllersIn(scope, view),
    deadWebhooksIn(scope, view),
    lookUpGitOps(scope.objects, view),
    podsLeftBy(named.gone, view),
  ]);
  const users = await usersOf(scope, leftovers, api);
  const endingPods = [...leftovers.filter((pod) => !scope.has(pod)), ...users.terminating];
  const surroundings = { scope, finalized, deadWebhooks };
  const order = orderOf(surroundings);
  const families = [...order.values()].flat();
  const excesses = [...(await consentRefusals(scope, namespace, view)), ...users.refusals];
  const refusals = [
    ...excesses,
    ...(await obstaclesTo({ scope, deadWebhooks, registrations, families, endingPods }, view, policy)),
    ...(await controllerRefusals(finalized, { scope, view, policy, deletesTooMuch: excesses.length > 0 })),
  ];

  const going = scope.impact.objects.map(({ object }) => object);
  const steps = stepsOf(order, endingPods, { api, typeOf, gitOps });
  const backup = backupFile !== undefined && order.size > 0 ? new Backup(backupFile, api, typeOf) : undefined;
  if (refusals.length === 0) await backup?.check(going);
  const retained = await retainedVolumesOf(scope, view);
  const notes = await notesOn({ scope, registrations, served, gitOps, finalized, retained }, view);
  const deleted = [...named.present, ...served.map(({ object }) => object)];
  const stillThere = (): Promise<KubeObject[]> => fetchByUid(api, deleted, typeOf, 'whole');
  return {
    ...outline,
    impact: scope.impact,
    notes: backup ? [backup.note, ...notes] : notes,
    refusals,
    steps: backup ? withBackup(steps, backup, going, retained) : steps,
    deletesNamespaces: scope.namespaces,
    impactNow: async (fresh) => impactOfTeardown(await stillThere(), [], fresh),
    refusalNow: async (impact) => (await usersOf(new Scope(named, impact), [...going, ...leftovers], api)).refusals[0],
    closing:
      steps.length > 0
        ? 'Torn down, with nothing stuck.'
        : 'There is nothing to delete. If you expected more, check the names and the namespace.',
  };
}
