import { budgetBlocksDrain } from './budget-blocks-drain.ts';
import { controllerDeletedFirst } from './controller-deleted-first.ts';
import { crdHasInstances } from './crd-has-instances.ts';
import { deleteDestroysData } from './delete-destroys-data.ts';
import { deleteWillHang } from './delete-will-hang.ts';
import { deletionProtection } from './deletion-protection.ts';
import { gracePeriodLimits } from './grace-period-limits.ts';
import { gracePeriodMissing } from './grace-period-missing.ts';
import { liveNodeRemoval } from './live-node-removal.ts';
import { massDeletion } from './mass-deletion.ts';
import { namespaceHasStatefulPods } from './namespace-has-stateful-pods.ts';
import { nodePluginInUse } from './node-plugin-in-use.ts';
import { nodeSelectorMismatch } from './node-selector-mismatch.ts';
import { noexecuteBeforeReboot } from './noexecute-before-reboot.ts';
import { noexecuteTaint } from './noexecute-taint.ts';
import { prestopOutlastsGrace } from './prestop-outlasts-grace.ts';
import { protectionFinalizerRemoval } from './protection-finalizer-removal.ts';
import { recreateOnNetworkMount } from './recreate-on-network-mount.ts';
import type { Rule } from './rule.ts';
import { scaleDownDeletesClaims } from './scale-down-deletes-claims.ts';
import { statefulsetScaleFirst } from './statefulset-scale-first.ts';
import { unsafeForceDelete } from './unsafe-force-delete.ts';
import { volumeInUse } from './volume-in-use.ts';

/** The built-in rules. Everything else reads `Policy.rules`. */
export const RULES: readonly Rule[] = [
  deletionProtection,
  massDeletion,
  statefulsetScaleFirst,
  noexecuteBeforeReboot,
  noexecuteTaint,
  gracePeriodLimits,
  gracePeriodMissing,
  prestopOutlastsGrace,
  unsafeForceDelete,
  liveNodeRemoval,
  protectionFinalizerRemoval,
  deleteWillHang,
  scaleDownDeletesClaims,
  volumeInUse,
  namespaceHasStatefulPods,
  nodePluginInUse,
  nodeSelectorMismatch,
  recreateOnNetworkMount,
  budgetBlocksDrain,
  crdHasInstances,
  controllerDeletedFirst,
  deleteDestroysData,
];
