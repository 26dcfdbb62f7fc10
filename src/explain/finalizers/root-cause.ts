// The repair, where nothing but its own finalizer blocks an object.
import { leadingError } from '../../diagnosis/errors.ts';
import type { FinalizerBlocker } from '../../diagnosis/finalizers/diagnose.ts';
import { projectOf, wordsIn } from '../../evidence/controllers/clues.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import type { Cleanup, FinalizerFacts } from '../../evidence/finalizers/facts.ts';
import { protectsWhileUsed } from '../../evidence/finalizers/related.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { type CustomObject, groupOf, isTerminating, type KubeObject, labelOfObject } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { unique } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration } from '../../util/time.ts';
import { type Step, step } from '../explanation.ts';
import { namesOfWebhooks } from './admission.ts';
import { isUninstalled } from './cause.ts';
import { searchStep } from './checks.ts';
import { controllerSteps, nameOfController, restartStep } from './controller.ts';
import { backgroundStep, labelsOf, undoSteps } from './dependents.ts';
import { explainCleanupJob } from './jobs.ts';
import { leadStep } from './leads.ts';
import { objectRepairs, wayOutSteps } from './repairs.ts';
import { upstreamSteps } from './upstream.ts';
import { withByHand, workSteps } from './work.ts';

/** Where the objects call for a repair, errors with these signs call for no other. */
const COVERED: readonly Sign[] = [
  'object-missing',
  'protected',
  'paused',
  'approval',
  'hook',
  'waiting',
  'ignored',
  'unset',
  'unknown',
];

/** The command is in the disk warning, which comes first. */
const RETAIN =
  'Once the reclaim policy is Retain, the provisioner removes its finalizer, and the disk stays. ' +
  'The disk may still hold data, whatever the error says.';

const LEFT_TO_CHECK =
  'If so, and what this object manages still exists, restore what is gone until the deletion is done, or delete by hand what nothing uses. Once nothing is left to clean up, ' +
  'remove the finalizer. Next time, delete this object first, or upgrade its controller.';

const NO_REINSTALL =
  'Check whether the controller was uninstalled. Its CRD is Terminating, so installing it again may fail. ' +
  'If you can run it without installing its CRDs, it deletes what this object manages, so save your data first. ' +
  'Otherwise remove the finalizer, and install it again afterwards if you still want it.';

function foundNoWorkload({ state, name }: Controller): boolean {
  return state !== 'running' && name === undefined;
}

/** A finalizer may stay for as long as the owner wants the object. */
function ownerSteps({ error, hopeless }: FinalizerBlocker, { owner, finalizer }: Cleanup): Step[] {
  if (error || hopeless !== 'silent' || !owner?.object || isTerminating(owner.object) || !protectsWhileUsed(finalizer))
    return [];
  const text =
    `Its owner, ${labelOfObject(owner.object)}, still exists, and the finalizer may stay while the owner needs this object. ` +
    "If the owner's spec still asks for this object, edit that spec so that it no longer does. Do not delete the owner.";
  return [step('repair', text)];
}

function deadlockStep(users: readonly KubeObject[]): Step {
  const text =
    `${labelsOf(users)} must go first, but cannot while this object is Terminating. ` +
    'Only if you want to destroy both, delete its resource at the provider yourself. Next time, delete it first.';
  return step('repair', text);
}

function releaseSteps({ error }: FinalizerBlocker, { related, controller }: Cleanup): Step[] {
  const users = [...related.users, ...related.suspects];
  if (
    users.length === 0 ||
    foundNoWorkload(controller) ||
    (error && error.class !== 'in-use' && error.class !== 'waiting' && related.suspects.length === 0)
  )
    return [];
  return [
    step(
      'repair',
      `If the controller waits for ${labelsOf(users)}, check in ${users.length > 1 ? 'each' : 'its'} spec that it uses this object. ` +
        'If so, change it to use another. Delete it only if you no longer need it.',
    ),
  ];
}

/** An uninstall often leaves the operator's webhook registered. Without a dry run, nothing shows that it is dead. */
function leftWebhookSteps({ removal }: FinalizerBlocker, { untried, object, finalizer }: Cleanup): Step[] {
  const domain = removal?.reason === 'collected' ? groupOf(object.apiVersion ?? '') : finalizer.split('/')[0];
  const own = untried.filter(({ name = '' }) => projectOf(domain ?? '').some((word) => wordsIn(name).includes(word)));
  const service = own[0]?.clientConfig?.service;
  if ((removal?.reason !== 'no-controller' && removal?.reason !== 'collected') || !service) return [];
  const text =
    `Webhook ${namesOfWebhooks(own)} is still registered. If its server was uninstalled, it refuses even the removal of the finalizer. ` +
    `Only in that case, delete ${labelsOf(unique(own.map(({ configuration }) => configuration)))} first. To check its Service`;
  return [step('inspect', text, kubectl(service.namespace, 'describe', 'service', service.name ?? ''))];
}

function lostObjectSteps({ removal }: FinalizerBlocker, { finalizer, controller }: Cleanup): Step[] {
  if (removal?.reason !== 'needs-lost-object') return [];
  const text =
    `${listNames(removal.about ?? [])} cannot be created again in a Terminating namespace. ` +
    `A newer ${nameOfController(finalizer, controller)} may finish without it. Otherwise remove the finalizer, ` +
    'and delete by hand what this object manages, unless something else uses that. Next time, delete this object before its namespace.';
  return [step('repair', text)];
}

function collectedSteps({ owner, untried, object }: Cleanup): Step[] {
  if (untried.length > 0 && !owner?.object) {
    const denies = `Webhook ${namesOfWebhooks(untried)} probably denies the garbage collector's update. Make it skip objects that are being deleted.`;
    return [backgroundStep(denies, object)];
  }
  const text = owner?.object
    ? `The operator of ${labelOfObject(owner.object)} may delete it in the foreground again and again. Upgrade that operator, or remove the finalizer.`
    : 'Check that kube-controller-manager runs, and that every API can be listed. Or remove the finalizer.';
  return [step('repair', text)];
}

function inUseSteps(blocker: FinalizerBlocker, cleanup: Cleanup, byObjects: readonly Step[]): Step[] {
  const { finalizer, controller, related } = cleanup;
  const { finished, users, suspects, terminating } = related;
  const usual = workSteps(blocker, cleanup);
  // Were they not waiting for this object in turn, they would be its cause.
  if (terminating.length > 0) return [deadlockStep(terminating), ...usual];
  if (finished.length > 0 && users.length === 0) {
    const who = nameOfController(finalizer, controller);
    const text = `${labelsOf(finished)} no longer needs this object, and ${who} may have missed that. Restart it`;
    return [restartStep(text, controller), ...usual];
  }
  const hasUser = users.length + suspects.length > 0;
  if (!hasUser && cleanup.unread.length + byObjects.length === 0 && blocker.silentFor !== undefined) {
    const text =
      `Its last try was ${formatDuration(blocker.silentFor)} ago, and nothing that refers to this object was found. Check whether what used it has gone since. ` +
      `If so, ${nameOfController(finalizer, controller)} has missed that: restart it, and if that does not help, upgrade it or skip its cleanup`;
    return [...undoSteps(finalizer), restartStep(text, controller), ...usual.slice(0, 1)];
  }
  return [...undoSteps(finalizer), ...(hasUser ? [...byObjects, ...usual] : [...usual, ...byObjects])];
}

/** A running controller's exact error says more than the objects do. */
function stepsWhileRunning(blocker: FinalizerBlocker, cleanup: Cleanup, byObjects: readonly Step[]): Step[] {
  const { error, unprovisioned } = blocker;
  if (unprovisioned) return [step('repair', RETAIN)];
  if (blocker.vanished) return [step('inspect', `Check that ${blocker.vanished} is gone. ${LEFT_TO_CHECK}`)];
  if (!error) return [...byObjects, ...workSteps(blocker, cleanup), ...ownerSteps(blocker, cleanup)];
  if (blocker.server?.isLost) return [...byObjects];
  const upstream = upstreamSteps(blocker, cleanup);
  const hasSuspect = error.class !== 'in-use' && cleanup.related.suspects.length > 0;
  if (upstream.length > 0 && !hasSuspect) return [...upstream, ...byObjects];
  // Whatever the error is, a hook's annotation must go before the deletion goes on.
  if (hasSuspect || (cleanup.object as CustomObject).holds?.some((hold) => /hook/i.test(hold)))
    return [...byObjects, ...workSteps(blocker, cleanup)];
  return error.class === 'in-use'
    ? inUseSteps(blocker, cleanup, byObjects)
    : [...workSteps(blocker, cleanup), ...byObjects];
}

/** Where the finalizer itself is at fault, there is nothing to repair. */
function stepsForLeftOver(blocker: FinalizerBlocker, cleanup: Cleanup): Step[] | undefined {
  const { removal } = blocker;
  if (removal?.reason === 'marker' || removal?.reason === 'unused') return [searchStep(cleanup)];
  if (removal?.reason === 'deselected' || removal?.reason === 'duplicate') return [];
  if (removal?.reason === 'collected') return [...leftWebhookSteps(blocker, cleanup), ...collectedSteps(cleanup)];
  return isUninstalled(blocker, cleanup) && !cleanup.controller.moved ? [step('inspect', NO_REINSTALL)] : undefined;
}

/** A controller that is down comes first, then the repair for an exact error, and then what the objects show. */
function shownRepairs(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Step[] {
  const { error, needed = [], removal, controllerRole } = blocker;
  const { finalizer, controller, job, log } = cleanup;
  const only = stepsForLeftOver(blocker, cleanup);
  if (only) return only;
  const repairs = [
    ...lostObjectSteps(blocker, cleanup),
    ...objectRepairs(blocker, facts, cleanup),
    ...(job ? withByHand(explainCleanupJob(job).steps, leadingError(job.errors), cleanup) : []),
  ];
  const isCovered = repairs.length + needed.length > 0 && (!error || COVERED.includes(error.sign));
  const rest = [...repairs, ...(isCovered ? [] : releaseSteps(blocker, cleanup))];
  // Only a controller can act on it.
  const wayOut = controller.ranIn || controller.moved || controller.leftAccount ? [] : wayOutSteps(facts);
  if (controllerRole === 'down' || removal?.reason === 'no-controller')
    return [
      ...leftWebhookSteps(blocker, cleanup),
      ...workSteps(isCovered ? { removal } : blocker, cleanup),
      ...rest,
      ...wayOut,
    ];
  if (!isCovered) return [...stepsWhileRunning(blocker, cleanup, rest), ...wayOut];
  const isUnconfirmed = !error && !job && !log?.read.length;
  return [...rest, ...(isUnconfirmed ? controllerSteps(finalizer, controller).slice(0, 1) : []), ...wayOut];
}

export function repairSteps(blocker: FinalizerBlocker, facts: FinalizerFacts, cleanup: Cleanup): Step[] {
  const { lead } = blocker;
  // Most leads end in the removal, which a failed dry run rules out.
  const first =
    lead &&
    !isUninstalled(blocker, cleanup) &&
    blocker.removal?.reason !== 'dry-run-failed' &&
    leadStep(lead, nameOfController(cleanup.finalizer, cleanup.controller));
  if (!first) return shownRepairs(blocker, facts, cleanup);
  return lead.code === 'twin' || lead.code === 'no-load-balancer'
    ? [first]
    : [first, ...shownRepairs(blocker, facts, cleanup)];
}
