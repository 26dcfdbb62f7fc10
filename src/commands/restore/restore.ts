import pMap from 'p-map';
import type { Api } from '../../cluster/client/api.ts';
import type { Access } from '../../cluster/client/inspection.ts';
import { readClaimUsers, readRestoreSite, readWholeObject, volumeNamedBy } from '../../evidence/restore.ts';
import { type RestoreProblem, restoreNotes, restoreRefusals } from '../../explain/restore.ts';
import { reserveVolume } from '../../gate/restore.ts';
import { fullName, identityOf, type KubeObject, nameOf, resourceTypeOf, type Volume } from '../../kube/kinds.ts';
import { nameOnly, type WholeObject } from '../../kube/schema/whole-object.ts';
import type { Pending } from '../../output/operation.ts';
import { groupBy } from '../../util/collections.ts';
import { UserError } from '../../util/errors.ts';
import { plural } from '../../util/text.ts';
import { type OperationStep, type Plan, pending, refuseOn } from '../operation/plan.ts';
import { rbacFor } from '../operation/rbac.ts';
import { decideRestore, type RestoreItem } from './decide.ts';
import { PHASE_ORDER, PHASES, type Phase } from './order.ts';
import { isDefaultAccount, isTwoStep, Restorer, writesStatus } from './restorer.ts';
import { claimsWrittenBy, secondCopies } from './second-copy.ts';
import { asVolume, bindingOf, wasBound } from './volumes.ts';

interface Run {
  readonly api: Api;
  readonly saved: readonly WholeObject[];
  readonly restorer: Restorer;
}

function namesOf(items: readonly RestoreItem[]): KubeObject[] {
  return items.map(({ saved }) => nameOnly(saved));
}

function finderOf(items: readonly RestoreItem[]): (object: KubeObject) => RestoreItem {
  const byIdentity = new Map(items.map((item) => [identityOf(item.saved), item]));
  return (object) => byIdentity.get(identityOf(object)) as RestoreItem;
}

async function findSecondCopies(
  { api, saved, restorer }: Run,
  items: readonly RestoreItem[],
): Promise<RestoreProblem[]> {
  const workloads = items
    .filter((item) => item.phase === 'create-workloads' && restorer.isMissing(item))
    .map((item) => item.saved)
    .filter((workload) => claimsWrittenBy(workload).length > 0);
  return secondCopies(workloads, saved, await readClaimUsers(api, workloads));
}

function rbacToFinish(item: RestoreItem): Access[] {
  const { namespace, name } = item.saved.metadata;
  const status = writesStatus(item) ? rbacFor(['update'], item.type, { namespace, name, subresource: 'status' }) : [];
  const patch = isTwoStep(item) ? rbacFor(['patch'], item.type, { namespace, name }) : [];
  return [...status, ...patch];
}

function createStep(run: Run, phase: Phase, items: readonly RestoreItem[]): OperationStep {
  const { restorer } = run;
  const itemOf = finderOf(items);
  return {
    code: phase,
    description: PHASES[phase],
    objects: namesOf(items),
    rbac: items.flatMap((item) => [
      ...rbacFor(['create'], item.type, { namespace: item.saved.metadata.namespace }),
      ...rbacFor(isDefaultAccount(item) ? ['update'] : [], item.type, item.saved.metadata),
      ...rbacToFinish(item),
    ]),
    remaining: async () => pending(namesOf(items.filter(restorer.isMissing)), 'is missing'),
    async precondition() {
      restorer.forgetOwners();
      return restoreRefusals(await findSecondCopies(run, items))[0];
    },
    write: (object) => restorer.create(itemOf(object)),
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
    remaining: async () => (await pMap(claims, check, { concurrency: 8 })).flat(),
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
function finishStep({ restorer }: Run, items: readonly RestoreItem[]): OperationStep {
  const itemOf = finderOf(items);
  return {
    code: 'finish',
    description: 'Restore the status and ownerReferences of the new objects',
    objects: namesOf(items),
    rbac: items.flatMap(rbacToFinish),
    remaining: async () => pending(namesOf(items.filter(restorer.isUnfinished)), 'is not fully restored'),
    async precondition() {
      restorer.forgetOwners();
      return undefined;
    },
    write: (object) => restorer.finish(itemOf(object)),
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
    remaining: async () => (await pMap(claims, check, { concurrency: 8 })).flat(),
  };
}

export async function planRestore(api: Api, saved: readonly WholeObject[], file: string): Promise<Plan> {
  const { items, toReserve, problems, remarks } = decideRestore(saved, await readRestoreSite(api, saved));
  const run = { api, saved, restorer: new Restorer(api, file, items) };
  const missing = items.filter(({ unfinished }) => !unfinished);
  const byPhase = groupBy(missing, ({ phase }) => phase);
  const creations = PHASE_ORDER.flatMap((phase) => [
    ...(phase === 'create-claims' && toReserve.length > 0 ? [reserveStep(api, toReserve)] : []),
    ...(byPhase.has(phase) ? [createStep(run, phase, byPhase.get(phase) ?? [])] : []),
  ]);
  const twoStep = items.filter(isTwoStep);
  const rebound = items.filter((item) => volumeNamedBy(item.saved) && wasBound(item.saved));
  const steps = [
    ...creations,
    ...(twoStep.length > 0 ? [finishStep(run, twoStep)] : []),
    ...(rebound.length > 0 ? [boundStep(api, rebound)] : []),
  ];
  const refusals = restoreRefusals([...problems, ...(await findSecondCopies(run, missing))]);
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
