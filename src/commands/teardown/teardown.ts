// The plan of `teardown`: deleting in an order that finishes.
import type { Api } from '../../cluster/client/api.ts';
import { lookUpRegistrations, type Registrations } from '../../evidence/admission/registrations.ts';
import { retainedVolumesOf } from '../../evidence/storage/retained.ts';
import { describeObjects } from '../../explain/objects.ts';
import { deletedObjects } from '../../impact/consent.ts';
import type { Taken } from '../../impact/types.ts';
import type { KubeObject, Pod } from '../../kube/kinds.ts';
import type { ClusterView } from '../../kube/view.ts';
import type { Policy } from '../../policy/policy.ts';
import { Backup } from '../backup/backup.ts';
import { fetchByUid, type TypeOf, typesIn } from '../operation/current.ts';
import type { Plan } from '../operation/plan.ts';
import { admissionRefusals } from './admission.ts';
import { consentRefusals } from './consent.ts';
import { controllerRefusals, controllersIn } from './controllers.ts';
import { type GitOps, lookUpGitOps } from './gitops.ts';
import { deadWebhooksIn, hangRefusals, notForTeardown } from './hangs.ts';
import { usersOf } from './in-use.ts';
import { podsLeftBy } from './leftovers.ts';
import { type Named, notFoundRefusals } from './named.ts';
import { notesOn } from './notes.ts';
import { type Finalized, orderOf } from './order.ts';
import { impactOfTeardown, Scope, servedFrom } from './scope.ts';
import { stepsOf } from './steps.ts';

interface TeardownOptions {
  readonly api: Api;
  /** It must cache its reads. */
  readonly view: ClusterView;
  readonly policy: Policy;
  /** From the command line. */
  readonly namespace: string;
  readonly ignoreNotFound: boolean;
  readonly backupFile: string | undefined;
}

export interface Teardown extends TeardownOptions {
  readonly scope: Scope;
  readonly typeOf: TypeOf;
  readonly registrations: Registrations;
  readonly served: readonly Taken[];
  readonly gitOps: GitOps;
  readonly finalized: readonly Finalized[];
  /** Webhook configurations that would refuse one of the writes. */
  readonly deadWebhooks: readonly KubeObject[];
  /** Pods outside the scope that the teardown waits for. */
  readonly endingPods: readonly Pod[];
}

export async function planTeardown(named: Named, options: TeardownOptions): Promise<Plan> {
  const { api, view, namespace, ignoreNotFound, backupFile } = options;
  const title = `Tear down ${describeObjects([...named.present, ...named.gone]) || 'nothing'}`;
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
  const teardown = { ...options, scope, typeOf, registrations, served, gitOps, finalized, deadWebhooks, endingPods };
  const order = orderOf(teardown);
  const families = [...order.values()].flat();
  const unwanted = [
    ...(await admissionRefusals(
      families.map(({ root }) => root),
      teardown,
    )),
    ...(await consentRefusals(teardown)),
    ...users.refusals,
  ];
  const refusals = [
    ...unwanted,
    ...(await hangRefusals(teardown, families)),
    ...(await controllerRefusals(teardown, unwanted.length > 0)),
  ];

  const going = deletedObjects(scope.impact);
  const steps = stepsOf(order, teardown);
  const backup = backupFile !== undefined && order.size > 0 ? new Backup(backupFile, api, typeOf) : undefined;
  if (refusals.length === 0) await backup?.check(going);
  const retained = await retainedVolumesOf(scope.objects, view);
  const notes = await notesOn(teardown, retained);
  let written: Promise<void> | undefined;
  // Any step may be the first to write, since the objects of the earlier ones may be gone by then.
  const prepare = async (): Promise<void> => {
    written ??= backup?.write(going, retained);
    await written;
  };
  const backupRbac = backup?.rbacFor([...going, ...retained]) ?? [];
  const deleted = [...named.present, ...served.map(({ object }) => object)];

  return {
    ...outline,
    impact: scope.impact,
    notes: backup ? [backup.note, ...notes] : notes,
    refusals,
    steps: steps.map((step, index) => ({ ...step, prepare, rbac: step.rbac?.concat(index === 0 ? backupRbac : []) })),
    deletesNamespaces: scope.namespaces,
    impactNow: async (fresh) => impactOfTeardown(await fetchByUid(api, deleted, typeOf, 'whole'), [], fresh),
    refusalNow: async (impact) => (await usersOf(new Scope(named, impact), [...going, ...leftovers], api)).refusals[0],
    closing:
      steps.length > 0
        ? 'Torn down. Nothing is stuck.'
        : 'There is nothing to delete. If you expected more, check the names and the namespace.',
  };
}
