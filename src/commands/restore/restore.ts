import type { Api } from '../../cluster/client/api.ts';
import type { Access } from '../../cluster/client/inspection.ts';
import { readClaimUsers, readRestoreSite, readWholeObject, volumeNamedBy } from '../../evidence/restore.ts';
import { type RestoreProblem, restoreNotes, restoreRefusals } from '../../explain/restore.ts';
import { reserveVolume } from '../../gate/restore.ts';
import { fullName, identityOf, type KubeObject, nameOf, resourceTypeOf, type Volume } from '../../kube/kinds.ts';
import { nameOnly, type WholeObject } from '../../kube/schema/whole-object.ts';
import type { Pending } from '../../output/operation.ts';
import { groupBy } from '../../util/collections.ts';
import { flatMapAsync } from '../../util/concurrent.ts';
import { UserError } from '../../util/errors.ts';
import { plural } from '../../util/text.ts';
import { type OperationStep, type Plan, pending, refuseOn } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { asVolume, bindingOf, decideRestore, type RestoreItem, wasBound } from './decide.ts';
import { PHASE_ORDER, PHASES, type Phase } from './order.ts';
import { isDefaultAccount, isTwoStep, type RestoreRun, Restorer, writesStatus } from './restorer.ts';
import { claimsWrittenBy, secondCopies } from './second-copy.ts';

function namesOf(restorers: readonly Restorer[]): KubeObject[] {
  return restorers.map(({ item }) => nameOnly(item.saved));
}

function finderOf(restorers: readonly Restorer[]): (object: KubeObject) => Restorer {
  const byIdentity = new Map(restorers.map((each) => [identityOf(each.item.saved), each]));
  return (object) => byIdentity.get(identityOf(object)) as Restorer;
}

async function findSecondCopies({ api, saved }: RestoreRun, restorers: readonly Restorer[]): Promise<RestoreProblem[]> {
  const workloads = restorers
    .flatMap(({ item, isMissing }) => (isMissing && item.phase === 'create-workloads' ? item.saved : []))
    .filter((workload) => claimsWrittenBy(workload).length > 0);
  return secondCopies(workloads, saved, await readClaimUsers(api, workloads));
}

function rbacToFinish(item: RestoreItem): Access[] {
  const { namespace, name } = item.saved.metadata;
  const status = writesStatus(item) ? rbacFor(['update'], item.type, { namespace, name, subresource: 'status' }) : [];
  const patch = isTwoStep(item) ? rbacFor(['patch'], item.type, { namespace, name }) : [];
  return [...status, ...patch];
}

function createStep(run: RestoreRun, phase: Phase, restorers: readonly Restorer[]): OperationStep {
  const restorerOf = finderOf(restorers);
  return {
    code: phase,
    description: PHASES[phase],
    objects: namesOf(restorers),
    rbac: restorers.flatMap(({ item }) => [
      ...rbacFor(['create'], item.type, { namespace: item.saved.metadata.namespace }),
      ...rbacFor(isDefaultAccount(item) ? ['update'] : [], item.type, item.saved.metadata),
      ...rbacToFinish(item),
    ]),
    remaining: async () => pending(namesOf(restorers.filter(({ isMissing }) => isMissing)), 'is missing'),
    async precondition() {
      run.owners.clear();
      return restoreRefusals(await findSecondCopies(run, restorers))[0];
    },
    write: (object) => restorerOf(object).create(),
  };
}

async function readVolumeOf(api: Api, claim: WholeObject): Promise<Volume> {
  const named = volumeNamedBy(claim) as KubeObject;
  const volume = await readWholeObject(api, resourceTypeOf('PersistentVolume'), named);
  if (volume) return asVolume(volume);
  throw new UserError(`PV ${nameOf(named)} of PVC ${fullName(claim)} was deleted meanwhile. Run the command again.`);
}

function reserveStep(api: Api, claims: readonly WholeObject[]): OperationStep {
  const volumes = claims.map((claim) => volumeNamedBy(claim) as KubeObject);
  const claimOf = new Map(claims.map((claim) => [claim.spec?.volumeName, claim]));
  const check = async (claim: WholeObject): Promise<Pending[]> => {
    const object = await readVolumeOf(api, claim);
    // A PVC that comes before the PV controller has seen the change waits 15 seconds for its next try.
    const isSeen = !wasBound(claim) || object.status?.phase !== 'Released';
    return bindingOf(claim, object) === 'reserved' && isSeen ? [] : [{ object, text: 'is not reserved yet' }];
  };
  return {
    code: 'reserve-volumes',
    description: 'Reserve each retained PV for its PVC',
    objects: volumes,
    rbac: volumes.flatMap(({ metadata }) => rbacFor(['patch'], 'PersistentVolume', metadata)),
    remaining: () => flatMapAsync(claims, check),
    async write(object) {
      const claim = claimOf.get(nameOf(object)) as WholeObject;
      const binding = bindingOf(claim, object as Volume);
      if (binding === 'reserved') return { state: 'unchanged' };
      if (binding !== 'reserve') refuseOn(restoreRefusals([binding])[0]);
      await reserveVolume(api, object as Volume, claim);
      return { state: 'written', text: `reserved the PV for the restored PVC ${fullName(claim)}.` };
    },
  };
}

/** Also retries any object whose status could not be written right after its create. */
function finishStep(run: RestoreRun, restorers: readonly Restorer[]): OperationStep {
  const restorerOf = finderOf(restorers);
  return {
    code: 'finish',
    description: 'Restore the status and ownerReferences of the new objects',
    objects: namesOf(restorers),
    rbac: restorers.flatMap(({ item }) => rbacToFinish(item)),
    remaining: async () => pending(namesOf(restorers.filter((each) => each.unfinishedUid)), 'is not fully restored'),
    precondition: async () => void run.owners.clear(),
    write: (object) => restorerOf(object).finish(),
  };
}

function boundStep(api: Api, claims: readonly RestoreItem[]): OperationStep {
  const check = async ({ saved, type }: RestoreItem): Promise<Pending[]> => {
    const current = await readWholeObject(api, type, saved);
    const isBound = current?.status?.phase === 'Bound' && current.spec?.volumeName === saved.spec?.volumeName;
    return isBound ? [] : [{ object: nameOnly(saved), text: `is not bound to PV ${saved.spec?.volumeName} yet` }];
  };
  return {
    code: 'await-bound',
    description: 'Wait until each PVC is bound to its original PV',
    remaining: () => flatMapAsync(claims, check),
  };
}

export async function planRestore(api: Api, saved: readonly WholeObject[], file: string): Promise<Plan> {
  const { items, toReserve, problems, remarks } = decideRestore(saved, await readRestoreSite(api, saved));
  const missing = new Set(items.flatMap((item) => (item.unfinished ? [] : identityOf(item.saved))));
  const run: RestoreRun = { api, file, saved, missing, owners: new Map() };
  const restorers = items.map((item) => new Restorer(item, run));
  const byPhase = groupBy(restorers, ({ item, isMissing }) => (isMissing ? item.phase : ''));
  const creations = PHASE_ORDER.flatMap((phase) => [
    ...(phase === 'create-claims' && toReserve.length > 0 ? [reserveStep(api, toReserve)] : []),
    ...(byPhase.has(phase) ? [createStep(run, phase, byPhase.get(phase) ?? [])] : []),
  ]);
  const twoStep = restorers.filter(({ item }) => isTwoStep(item));
  const rebound = items.filter((item) => volumeNamedBy(item.saved) && wasBound(item.saved));
  const steps = [
    ...creations,
    ...(twoStep.length > 0 ? [finishStep(run, twoStep)] : []),
    ...(rebound.length > 0 ? [boundStep(api, rebound)] : []),
  ];
  const refusals = restoreRefusals([...problems, ...(await findSecondCopies(run, restorers))]);
  return {
    operation: 'restore',
    eventReason: 'Restored',
    title: `Restore ${plural(items.length, 'object')} of ${saved.length} from ${file}`,
    notes: restoreNotes(remarks),
    refusals,
    steps: refusals.length > 0 ? [] : steps,
    closing: items.length > 0 ? `The objects in ${file} are restored.` : 'Nothing is missing, so nothing was changed.',
  };
}
