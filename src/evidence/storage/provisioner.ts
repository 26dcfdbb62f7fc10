// What a provisioner says of a PV that it does not delete, or of a PVC that gets no PV.

import type { Claim, Volume } from '../../kube/kinds.ts';
import { provisionerOf, SLOW_STORAGE } from '../../kube/storage/volumes.ts';
import { type Lookup, omitted } from '../../kube/view.ts';
import { parseTime } from '../../util/time.ts';
import type { Controller } from '../controllers/controller.ts';
import { gatherWork } from '../finalizers/work.ts';
import { type ReportedError, reportedErrorsOf } from '../objects/reported-errors.ts';
import type { Reader } from '../reader.ts';

export interface ProvisionerFacts {
  /** Undefined for a PV that was written by hand. */
  readonly name?: string;
  readonly controller?: Controller;
  /** From its log. */
  readonly error?: ReportedError;
}

/** Older provisioners add no finalizer, but are found by the same clues. */
const FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';

export async function gatherProvisioner(object: Claim | Volume, reader: Reader): Promise<ProvisionerFacts> {
  const name = provisionerOf(object);
  if (!name) return {};
  // A new disk is named after the UID of its PVC.
  const aliases = object.kind === 'PersistentVolume' ? [] : [`pvc-${object.metadata.uid}`];
  const { controller, errors, log } = await gatherWork(object, FINALIZER, reader, aliases);
  return { name, controller, error: log?.error ? errors[0] : undefined };
}

export interface BindingFacts extends ProvisionerFacts {
  readonly claim: Claim;
  /** The PV that the PVC names. */
  readonly volume: Lookup<Volume>;
}

/** For a PVC that is Pending or Lost. */
export async function gatherBindingFacts(claim: Claim, reader: Reader): Promise<BindingFacts> {
  const { view } = reader;
  const volumeName = claim.spec?.volumeName;
  if (volumeName) return { claim, volume: await view.get('PersistentVolume', volumeName) };
  const facts = { claim, volume: omitted('the PVC is not bound'), name: provisionerOf(claim) };
  const error = (await reportedErrorsOf(claim, view)).find(({ reason }) => reason === 'ProvisioningFailed');
  const isSlow = view.now() - (parseTime(claim.metadata.creationTimestamp) ?? 0) > SLOW_STORAGE;
  return error || !isSlow ? { ...facts, error } : { ...facts, ...(await gatherProvisioner(claim, reader)) };
}
