import { lookUpImpactInReview } from '../evidence/impact/impact.ts';
import { amountOf, dataNames, describeGaps, keepCommands } from '../explain/data-loss.ts';
import { withCertainty } from '../explain/impact-report.ts';
import { type Data, destroysData, hidingGaps, unnamedData } from '../impact/consent.ts';
import { targetOf } from '../kube/admission/request.ts';
import { isKind, type KubeObject, labelOfObject, nameOf } from '../kube/kinds.ts';
import { kubectl, pluginCommand } from '../kube/kubectl.ts';
import type { Problem, Rule } from './rule.ts';
import { mayTakeOthers, OWNER_DELETES, oldObjectOf, operatorDeletes, propagationOf } from './shared/deletes.ts';
import { toKeepData } from './shared/wording.ts';

/** A warning has 256 characters, and begins with the rule's id. */
const MAX_FIX_LENGTH = 230;

/** It names no PV, so it always fits a warning. */
function retainAllIn(namespace: string): string {
  const patch = JSON.stringify({ spec: { persistentVolumeReclaimPolicy: 'Retain' } });
  const volumes = kubectl(namespace, 'get', 'pvc', '-o', 'jsonpath={..volumeName}');
  return `${volumes} | xargs ${kubectl(undefined, 'patch', '-p', patch, 'pv')}`;
}

/** The command must keep every disk, so one that is too long is replaced and never cut. */
function fixFor(object: KubeObject, data: Data): Pick<Problem, 'fix' | 'lateFix'> {
  const name = nameOf(object);
  const isAllInside =
    isKind(object, 'Namespace') &&
    data.snapshots.length === 0 &&
    data.disks.every(({ claim }) => claim?.namespace === name);
  const fixes = [keepCommands(data).join(' && '), ...(isAllInside ? [retainAllIn(name)] : [])].map(toKeepData);
  const impact = pluginCommand(object.metadata.namespace, 'impact', labelOfObject(object), '--full');
  return (
    fixes.find(({ fix }) => fix.length <= MAX_FIX_LENGTH) ?? {
      fix: `To keep the data, first set each PV to Retain. This prints the command: ${impact}`,
      lateFix: `To keep the data, set each PV to Retain now. This prints the command: ${impact}`,
    }
  );
}

export const deleteDestroysData: Rule = {
  id: 'delete-destroys-data',
  summary: 'Deleting a Namespace, a CRD or an owner can also delete PVCs and destroy their disks.',
  action: 'warn',
  triggers: OWNER_DELETES,
  triggersFor: operatorDeletes,

  async check(request, { view }) {
    if (!request.oldObject) return [];
    const object = oldObjectOf(request);
    if (!(await mayTakeOthers(object, request, view))) return [];
    const impact = await lookUpImpactInReview({ type: 'delete', object, propagation: propagationOf(request) }, view);
    const [data, gaps] = [unnamedData(impact, []), hidingGaps(impact)];
    const kind = isKind(object, 'CustomResourceDefinition') ? 'CRD' : request.kind;
    const subject = `Deleting ${kind} ${targetOf(request)}`;
    if (!destroysData(data)) {
      const [limit] = describeGaps(gaps.filter(({ code }) => code === 'cut-short'));
      if (!limit) return [];
      const fix = `See what it deletes: ${pluginCommand(object.metadata.namespace, 'impact', labelOfObject(object))}`;
      return { message: `${subject} was only partly checked for disks. ${limit}.`, fix, onlyWarn: 'lookup' };
    }
    const certain = withCertainty(data, true);
    const isCertain = destroysData(certain);
    const isWhole = gaps.length === 0 && !destroysData(withCertainty(data, false));
    const shown = isCertain ? certain : data;
    const loss = `${isCertain ? `destroys ${isWhole ? '' : 'at least '}` : 'may destroy '}${amountOf(shown)}`;

    return {
      message: (aside) => `${subject} ${loss}${aside(dataNames(shown))}.`,
      ...fixFor(object, data),
      onlyWarn: isCertain ? undefined : 'lookup',
    };
  },
};
