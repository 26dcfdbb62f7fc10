import { describeGaps } from '../explain/data-loss.ts';
import type { Action, Gap } from '../impact/types.ts';
import type { Request } from '../kube/admission/request.ts';
import { fullName, isTerminating, type KubeObject, kindKey, labelOfObject } from '../kube/kinds.ts';
import { kubectl, pluginCommand } from '../kube/kubectl.ts';
import { type ClusterView, objectIn } from '../kube/view.ts';
import { plural } from '../util/text.ts';
import { CLAIM_OPT_OUTS } from '../vendors/cleanups.ts';
import type { Problem, Problems, Protection, Rule, RuleContext } from './rule.ts';
import {
  customDeletesOf,
  deletesOf,
  mayTakeOthers,
  OWNER_DELETES,
  oldObjectOf,
  operatorDeletes,
  podRemovedBy,
  propagationOf,
} from './shared/deletes.ts';
import { protectedTakenBy } from './shared/protected-takings.ts';
import {
  asNamed,
  describeProtection,
  hasProtectLabel,
  PROTECT_LABEL,
  type Protected,
  protectedAmong,
} from './shared/protection.ts';
import { scaleDownIn, scaleDowns, scalingOf } from './shared/scale-down.ts';
import { retainClaimsCommand } from './shared/wording.ts';

const SHORT_KINDS = new Map([
  ['PersistentVolumeClaim', 'PVC'],
  ['PersistentVolume', 'PV'],
  ['CustomResourceDefinition', 'CRD'],
]);

export const CHANGE_POLICY = 'If it has to go, first change protect in the policy.';

function titleOf(object: KubeObject): string {
  return `${SHORT_KINDS.get(object.kind ?? '') ?? object.kind} ${fullName(object)}`;
}

function losesLabel({ operation, resource, object, oldObject }: Request): boolean {
  return operation === 'UPDATE' && !resource.includes('/') && hasProtectLabel(oldObject) && !hasProtectLabel(object);
}

export function labelCommand(object: KubeObject, change: string): string {
  return kubectl(object.metadata.namespace, 'label', '--overwrite', labelOfObject(object), PROTECT_LABEL + change);
}

export function howToUnprotect({ holder, entry }: Protected): string {
  return entry ? CHANGE_POLICY : `If it has to go, first run: ${labelCommand(holder, '-')}`;
}

/** Removing the label is how protection is meant to end. But a template can drop it by mistake, so it leaves a trace. */
function labelRemoved(request: Request, { protections, now }: RuleContext<object>): Problem {
  const object = oldObjectOf(request);
  const reachesIn = ({ entry: { match }, isActive }: Protection): boolean =>
    isActive(now) && match.namespaceSelector?.matchLabels?.[PROTECT_LABEL] === 'true';
  const inside = request.kind === 'Namespace' && protections.some(reachesIn);
  return {
    message: `${titleOf(object)} is no longer protected by the label ${PROTECT_LABEL}${inside ? ', and nor is what the label protected in it' : ''}.`,
    fix: `To protect it again: ${labelCommand(object, '=true')}`,
    path: 'metadata.labels',
    onlyWarn: 'rule',
  };
}

/** Undefined for a request that deletes nothing, and for an eviction or a Scale whose object cannot be read. */
async function actionOf(request: Request, view: ClusterView): Promise<Action | undefined> {
  if (request.operation === 'UPDATE') {
    const change = request.kind === 'StatefulSet' ? await scaleDownIn(request, view) : undefined;
    const retention = change?.workload.spec?.persistentVolumeClaimRetentionPolicy;
    return change && retention?.whenScaled === 'Delete' ? scalingOf(change) : undefined;
  }
  const object = request.oldObject ? oldObjectOf(request) : objectIn(await podRemovedBy(request, view));
  return object && { type: 'delete', object, propagation: propagationOf(request) };
}

function subjectOf(action: Action, { operation }: Request): string {
  if (action.type === 'scale') return `Scaling ${titleOf(action.object)} to ${action.replicas}`;
  return `${operation === 'CREATE' ? 'Evicting' : 'Deleting'} ${titleOf(action.object)}`;
}

function impactCommand({ object }: Action): string {
  return pluginCommand(object.metadata.namespace, 'impact', labelOfObject(object));
}

function howToKeep(action: Action, request: Request): string {
  if (action.type === 'scale')
    return `To keep the PVCs, first run: ${retainClaimsCommand(request, { whenScaled: 'Retain' })}`;
  const optOut = CLAIM_OPT_OUTS.get(kindKey(action.object));
  return optOut ? `To keep the PVCs, first ${optOut}.` : `See all that it deletes: ${impactCommand(action)}`;
}

function denialOf(action: Action, request: Request, found: readonly Protected[]): Problem {
  const [first] = found as [Protected];
  if (first.link === 'named')
    return { message: `${titleOf(first.object)} is protected${describeProtection(first)}`, fix: howToUnprotect(first) };
  const names = found.map(({ object }) => titleOf(object));
  const which = found.length > 1 ? 'The first' : 'It';
  return {
    message: (aside) =>
      `${subjectOf(action, request)} also deletes ${plural(found.length, 'protected object')}${aside(names)}. ` +
      `${which} is protected${describeProtection(first)}`,
    fix: howToKeep(action, request),
    path: action.type === 'scale' ? 'spec.replicas' : undefined,
  };
}

function unchecked(action: Action, request: Request, gaps: readonly Gap[]): Problem {
  const reason = describeGaps(gaps)[0] as string;
  return {
    message: (aside) =>
      `${subjectOf(action, request)} may delete protected objects.${aside([reason]) && ` ${reason}.`}`,
    fix: gaps.some(({ code, resource }) => code === 'forbidden' && resource.includes('.'))
      ? "Let the webhook read them, with the chart's readCustomResources."
      : `See what it deletes: ${impactCommand(action)}`,
    onlyWarn: 'lookup',
  };
}

async function checkRemoval(request: Request, given: RuleContext<object>): Promise<Problems> {
  const { view, isExcused } = given;
  const action = await actionOf(request, view);
  if (!action) return [];
  const context = { ...given, user: request.user };
  const counts = ({ object, holder }: Protected): boolean => !isExcused(object.metadata) && !isExcused(holder.metadata);
  const isFirst = action.type === 'delete' && !isTerminating(action.object);
  const own = await protectedAmong(isFirst ? [asNamed(action.object)] : [], context, request.operation === 'CREATE');
  // The object's own exception covers all that it takes, so nothing more has to be read in either case.
  if (own.found.some(counts) || (own.found.length > 0 && isExcused(action.object.metadata)))
    return denialOf(action, request, own.found);
  const mayTake = action.type === 'scale' || (await mayTakeOthers(action.object, request, view));
  const taken = mayTake ? await protectedTakenBy(action, context, counts) : { found: [], gaps: [] };
  const [found, gaps] = [
    [...own.found, ...taken.found],
    [...own.gaps, ...taken.gaps],
  ];
  if (found.some(counts)) return denialOf(action, request, found.filter(counts));
  // Each has an exception of its own. Reporting that records the use of break glass.
  const excusedBy = found.flatMap(({ object, holder }) => [object.metadata, holder.metadata]).find(isExcused);
  return [
    ...(excusedBy ? [{ ...denialOf(action, request, found), excusedBy }] : []),
    ...(gaps.length > 0 ? [unchecked(action, request, gaps)] : []),
  ];
}

export const deletionProtection: Rule = {
  id: 'deletion-protection',
  summary: 'A protected object may not be deleted, nor may anything whose deletion would take it.',
  action: 'deny',
  denyAutomation: true,
  triggers: [
    ...OWNER_DELETES,
    deletesOf('', 'persistentvolumeclaims', 'persistentvolumes'),
    customDeletesOf('argoproj.io', 'applicationsets'),
    { group: '', resources: ['pods/eviction'], operations: ['CREATE'] },
    scaleDowns(['statefulsets']),
  ],
  triggersFor: operatorDeletes,
  alsoJudges: (request) => (request.operation === 'DELETE' && !request.resource.includes('/')) || losesLabel(request),

  check(request, context) {
    if (!losesLabel(request)) return checkRemoval(request, context);
    return checkRemoval(request, context).then((problems) => [problems, labelRemoved(request, context)].flat());
  },
};
