// What a controller's errors, or its silence, mean for its finalizer.

import type { RootError } from '../../diagnosis/errors.ts';
import type { Prospect } from '../../diagnosis/finalizers/prospect.ts';
import { hasNoAccess, isDown } from '../../evidence/controllers/controller.ts';
import { accountNamed } from '../../evidence/controllers/rbac.ts';
import type { Work } from '../../evidence/finalizers/work.ts';
import type { ReportedError } from '../../evidence/objects/reported-errors.ts';
import { classify } from '../../kube/errors/classify.ts';
import type { Sign } from '../../kube/errors/signs.ts';
import { type KubeObject, kindKey } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames, truncate } from '../../util/text.ts';
import { formatDuration, parseTime } from '../../util/time.ts';
import { cleanupOf } from '../../vendors/cleanups.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { errorSteps } from '../errors.ts';
import { type Evidence, type Step, step } from '../explanation.ts';
import { errorEvidence, timeAgo } from '../phrases.ts';
import { type Outlook, reviveSteps, stepsWithoutError } from './checks.ts';
import { nameOfController, restartStep } from './controller.ts';

const MAY_PASS: readonly Sign[] = ['waiting', 'unknown', 'network', 'server-error', 'bad-state'];
const MAY_BE_GONE =
  'First check that the resource exists, since some servers deny access to one that is gone or was never created. ' +
  'If it is gone, upgrade the controller, or skip the cleanup once all else that this object manages is gone too. Otherwise fix the access.';
const MAX_ERRORS = 5;
/** Once one error explains the wait, the others only give context. */
const MAX_BESIDE_CAUSE = 3;

/** The error that explains the wait comes first. */
export function workEvidence({ error }: Prospect, { errors, log, now }: Work): Evidence[] {
  const leading = errors.filter(({ source, message }) => source === error?.source && message === error.text);
  const repeats = ({ message }: ReportedError): boolean =>
    error !== undefined &&
    (error.text.includes(message) || (error.sign !== 'unknown' && classify(message).sign === error.sign));
  const addsSomething = errors.filter((each) => !error || (!each.normal && each.reason !== 'status' && !repeats(each)));
  const shown = uniqueBy([...leading, ...addsSomething], ({ heading, message }) => message || heading);
  const quoted = shown.slice(0, error ? MAX_BESIDE_CAUSE : MAX_ERRORS).map((each) => errorEvidence(each));
  const first = log?.lastMentionIn ?? log?.read[0];
  if (!first || log?.error) return quoted;
  const { lastMention, gist = lastMention, lastMentionAt, reachesBackTo } = log ?? {};
  const span = reachesBackTo === undefined ? '' : ` in the last ${formatDuration(now - reachesBackTo)}`;
  const age = lastMentionAt ? ` ${timeAgo(lastMentionAt, now)}` : '';
  const text = gist
    ? `has no error about this object. It last mentioned it${age}: ${truncate(gist, 300)}`
    : `does not mention this object${span}.`;
  return [...quoted, { source: `Log/${first.namespace}/${first.pod}`, text: `The log of pod ${first.pod} ${text}` }];
}

function awaitedSteps({ downNearby = [], controller }: Work): Step[] {
  const [first] = downNearby;
  if (!first) return [];
  const text =
    `The controller may wait for ${listNames(downNearby)}, where no pod is ready. ` +
    'If so, bring that back. To see why it is down';
  return [step('inspect', text, kubectl(controller.namespace, 'describe', first))];
}

/** A controller that sets no timer may sleep on after its wait is over, or its error has passed. */
function wakeSteps({ error, silentFor }: Prospect, { controller, log, object }: Work, who: string): Step[] {
  // A condition may be much older than the deletion.
  const triedAt = error?.at ?? (error?.sign === 'waiting' ? log?.lastMentionAt : undefined);
  const hasTried = (triedAt ?? 0) >= (parseTime(object.metadata.deletionTimestamp) ?? 0);
  if (!error || !hasTried || !MAY_PASS.includes(error.sign) || silentFor === undefined) return [];
  const missed = `It has not looked at this object for ${formatDuration(silentFor)}, so it may have missed a change.`;
  return [
    restartStep(`${missed} If a restart does not help, upgrade it or skip its cleanup. To restart ${who}`, controller),
  ];
}

function nounOf({ kind }: KubeObject): string {
  return kind === 'VolumeSnapshotContent' ? 'snapshot' : `resource behind this ${kind}`;
}

/** The finalizer of a pod or a Node may be all that prevents a second copy. */
function isGuarded({ finalizer, object }: Work): boolean {
  return Boolean(finalizerRowOf(finalizer)?.never) || /^(Pod|Node)$/.test(kindKey(object));
}

/** For an error that no retry gets past. */
function deadEndStep({ error, removal, lead }: Outlook, work: Work, who: string): Step | undefined {
  if (!error || isGuarded(work)) return undefined;
  const look = `look in the external system, such as your cloud or storage, for the ${nounOf(work.object)} itself`;
  if (error.class === 'already-gone') {
    const text =
      'Retrying cannot help. If what is not found is something else that the controller needs, restore that or correct its setting. ' +
      `Otherwise ${look}. If it is gone, remove the finalizer. If it is not, or to prevent this, upgrade ${who}.`;
    return step('inspect', text);
  }
  if (error.class !== 'permanent' || !removal?.offered || lead) return undefined;
  const byHand = `To finish now, ${look}. If it does not exist, or once you have deleted it there, remove the finalizer.`;
  return step('repair', `${errorSteps(error, who)[0]?.text} ${byHand}`);
}

/** For an RBAC rule that is not to be granted on the error's word alone. */
function doubtfulGrantStep({ rule, source }: RootError, work: Work, who: string): Step | undefined {
  const { object, controller, finalizer } = work;
  if (!rule) return undefined;
  if (cleanupOf(object, finalizer)?.remote)
    return step(
      'repair',
      `The refusal comes from the cluster that this object deploys to. There, let ${rule.user} ${rule.verb} ${rule.resource}.`,
    );
  const account = accountNamed(rule.user);
  // Others can write Events and conditions too, so only the controller's own log may name a stranger.
  if (account && account.namespace !== controller.namespace && !source.startsWith('Log/'))
    return step(
      'repair',
      `If ${who} acts as ${rule.user}, give that ServiceAccount the RBAC rule that the error names.`,
    );
  // A controller acts as a tenant's ServiceAccount precisely to keep it within its namespace.
  if (account && account.namespace !== controller.namespace && rule.namespace !== account.namespace) {
    const text =
      `${rule.user} is refused outside its own namespace. Grant it that only if it is meant to manage such objects. ` +
      `Otherwise have ${who} leave that object behind, or delete it yourself if nothing needs it.`;
    return step('repair', text);
  }
  const { namespace } = object.metadata;
  const isElsewhere = namespace && ![undefined, namespace, controller.namespace].includes(rule.namespace);
  if (!isElsewhere || !rule.verb.startsWith('delete')) return undefined;
  const text =
    `That delete is in another namespace, ${rule.namespace}. If ${who} is not meant to work there, upgrade it. ` +
    'Grant it the RBAC rule only if it manages objects there.';
  return step('repair', text);
}

function byHandFor({ sign }: RootError, { closedNamespace }: Work): string | undefined {
  if (sign === 'network') return 'If what this object manages went with that server, skip the cleanup instead.';
  if (sign !== 'object-missing') return undefined;
  return closedNamespace
    ? `If it was in ${closedNamespace}, it cannot be created again: skip the cleanup, and delete by hand what this object manages, unless something else uses that.`
    : 'If it never existed, or the system that it gave access to is gone too, skip the cleanup instead.';
}

/** Adds the way out that needs no controller. */
export function withByHand(steps: readonly Step[], error: RootError | undefined, work: Work): Step[] {
  const [first, ...rest] = steps;
  if (!first || first.command || !error || error.general || isGuarded(work)) return [...steps];
  const isDenied = error.sign === 'permission' || error.sign === 'credentials';
  const text = isDenied ? `${MAY_BE_GONE} ${first.text}` : `${first.text} ${byHandFor(error, work) ?? ''}`.trim();
  return [{ ...first, text }, ...rest];
}

function stepsForError(outlook: Outlook, work: Work, who: string): Step[] {
  const { error, mended, silentFor } = outlook;
  if (!error) return [];
  if (mended) return [step('wait', `Wait for ${who} to try again, which can take 17 minutes. Or restart it.`)];
  const deadEnd = deadEndStep(outlook, work, who);
  if (deadEnd) return [deadEnd];
  const doubtful = doubtfulGrantStep(error, work, who);
  if (doubtful) return [doubtful];
  const hint = finalizerRowOf(work.finalizer)?.hints?.[error.sign];
  const [usual, hinted] = [
    withByHand(errorSteps(error, who, work.closedNamespace), error, work),
    hint ? [step('repair', hint)] : [],
  ];
  const repairs = error.sign !== 'network' ? [...hinted, ...usual] : [...usual, ...hinted];
  if (error.sign === 'waiting') repairs.unshift(...awaitedSteps(work));
  const isFixable = repairs.length > 0 && error.class !== 'permanent' && !MAY_PASS.includes(error.sign);
  const restart = `It has not retried for ${formatDuration(silentFor ?? 0)}. If the fix has no effect, restart ${who}.`;
  return silentFor !== undefined && isFixable ? [...repairs, step('repair', restart)] : repairs;
}

/** The log may show why the controller is down, and that may be this very object. */
function stepsWhileDown({ error, hopeless }: Prospect, { controller }: Work, repairs: Step[], revive: Step[]): Step[] {
  if (!error?.source.startsWith('Log/') || controller.start || controller.trouble) return [...revive, ...repairs];
  return error.general || hopeless ? repairs : [...repairs, ...revive];
}

function unknownErrorStep({ error, removal }: Outlook, work: Work, who: string): Step {
  const sentences = [
    /deadline ?exceeded|\bEOF\b/i.test(error?.text ?? '')
      ? `Check whether the server that ${who} calls is down, cannot be reached, or fails on this one request, and fix that.`
      : 'Fix the error above, if it names something that you can change.',
    /can ?not (delete|remove)/i.test(error?.text ?? '') &&
      'A refusal to delete often means that something still uses the resource.',
    `If not, it is probably a bug, so upgrade ${who}, or look for a setting that skips this part of its cleanup.`,
    removal?.offered &&
      !isGuarded(work) &&
      'If the resource is gone, or was never created, you can remove the finalizer now.',
  ];
  return step('repair', sentences.filter(Boolean).join(' '));
}

function grantSteps(prospect: Outlook, work: Work, who: string, repairs: readonly Step[]): Step[] {
  const { controller, closedNamespace } = work;
  const grant = reviveSteps(prospect, work);
  if (prospect.error) return prospect.error.class === 'forbidden' ? grant : [...grant, ...repairs];
  if (!hasNoAccess(controller)) return grant;
  // Another project's operator, or another namespace's copy, looks just like a controller that has lost its role.
  const orRemove = prospect.removal?.offered && !isGuarded(work);
  const next = closedNamespace ? 'went with the namespace' : 'was uninstalled, and can be installed again';
  const text =
    `Check whether the log of ${who} shows that it is refused this kind. If not, it is not the controller, so grant nothing. ` +
    `The real one ${next}${orRemove ? '. If you cannot get it back, remove the finalizer, as the last step shows' : ''}. To read the log`;
  return [
    step('inspect', text, controller.logs),
    ...grant.map((each) => ({ ...each, text: `Do this only if it is refused. ${each.text}` })),
  ];
}

/** How to get the controller to finish. */
export function workSteps(prospect: Outlook, work: Work): Step[] {
  const { finalizer, controller, log } = work;
  const { error, lostNode } = prospect;
  const who = nameOfController(finalizer, controller);
  const [repairs, revive] = [stepsForError(prospect, work, who), reviveSteps(prospect, work)];
  if (controller.ranIn || controller.moved || lostNode) return [];
  if (controller.missingRule) return grantSteps(prospect, work, who, repairs);
  const isSeen = controller.name !== undefined || controller.state === 'running' || controller.hosted;
  if (isDown(controller)) return repairs.length > 0 ? stepsWhileDown(prospect, work, repairs, revive) : revive;
  if (!error) return stepsWithoutError(prospect, work, who);
  const wake = wakeSteps(prospect, work, who);
  if (repairs.length > 0) return [...(isSeen ? wake : revive), ...repairs];
  return [...wake, unknownErrorStep(prospect, work, who), ...(log?.read.length ? [] : revive.slice(0, 1))];
}
