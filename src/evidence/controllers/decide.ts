// The state of a controller, from what the search found. It reads nothing.

import { fullName, identityOf, type Lease, labelOfObject, type Pod } from '../../kube/kinds.ts';
import { kubectl } from '../../kube/kubectl.ts';
import { uniqueBy } from '../../util/collections.ts';
import { listNames } from '../../util/text.ts';
import { formatDuration, MINUTE, parseTime } from '../../util/time.ts';
import { isBuiltInGroup } from './clues.ts';
import type { Controller, MissingRule, WorkloadName } from './controller.ts';
import { type Candidate, isNodeAgentOf, type Question } from './rank.ts';
import { missingRuleFor, userNameOf } from './rbac.ts';
import { healthOf, imagesOf, isScaledToZero, type Runner } from './runners.ts';

export interface Findings extends Pick<Question, 'target' | 'refused'> {
  /** Best first. */
  readonly candidates: readonly Candidate[];
  /** Those of the best candidate. */
  readonly pods: readonly Pod[];
  /** The leader Leases that fit the object, and whose holder is no workload that we see. */
  readonly leases: readonly Lease[];
  /** The leader Leases that fit the object, and that the best candidate holds or last held. */
  readonly ownLeases: readonly Lease[];
  /** Users and groups that have a controller's RBAC on the object. They have no workload to look for. */
  readonly outsiders: readonly string[];
  /** Running workloads with a wildcard rule for the object. `broad` ones are common, so they raise no doubt. */
  readonly wildcards: Readonly<Record<'narrow' | 'broad', readonly Runner[]>>;
  /** What the controller recently did to the object, as a clause. */
  readonly activity?: string | undefined;
  readonly gaps: readonly string[];
  /** The cluster was asked for RBAC, and did not give it. A file may simply have none. */
  readonly rbacFailed: boolean;
  readonly now: number;
}

type Verdict = Omit<Controller, 'complete'>;
type WithRunner = Candidate & { readonly runner: Runner };

/** A leader renews its Lease every few seconds. */
const LEASE_HELD_FOR = 2 * MINUTE;
/** A candidate within this many points of the best one fits too. */
const CLOSE = 3;
const MAX_CANDIDATES = 5;

function hasRunner(candidate: Candidate): candidate is WithRunner {
  return candidate.runner !== undefined;
}

function isLive(candidate: Candidate): candidate is WithRunner {
  return hasRunner(candidate) && !isScaledToZero(candidate.runner);
}

function namesOf(runners: readonly Runner[]): WorkloadName[] {
  return runners
    .slice(0, MAX_CANDIDATES)
    .map((each) => ({ namespace: each.metadata.namespace, name: labelOfObject(each) }));
}

function runnersOf(candidates: readonly Candidate[]): Runner[] {
  return candidates.flatMap(({ runner }) => runner ?? []);
}

function ageOf(lease: Lease, now: number): number {
  return now - (parseTime(lease.spec?.renewTime) ?? 0);
}

export function isHeld(lease: Lease, now: number): boolean {
  return Boolean(lease.spec?.holderIdentity) && ageOf(lease, now) < LEASE_HELD_FOR;
}

export function describeLease(lease: Lease, now: number): string {
  const state = isHeld(lease, now) ? 'is held' : `was last renewed ${formatDuration(ageOf(lease, now))} ago`;
  return `the leader Lease ${fullName(lease)} ${state}`;
}

function missingRuleOf({ account, access }: Candidate, { target, refused }: Findings): MissingRule | undefined {
  if (!access) return undefined;
  if (refused?.user === userNameOf(account) && !access.verbs.includes(refused.verb))
    return missingRuleFor(account, target, [...access.missingReads, refused.verb]);
  // A workload with no ServiceAccount of its own, and no rule at all, signs in some other way.
  const usesRbac = account.name !== 'default' || access.watches || access.writesStatus;
  const writes = access.verbs.length === 0 ? ['update', 'patch'] : [];
  // A cache stands in for `get`. A finalizer on a Secret may be set and removed with neither `list` nor `watch`.
  const missing = access.missingReads.filter((verb) => verb !== 'get').length;
  const cannotWatch = isBuiltInGroup(target.group) ? missing === 1 : missing > 0;
  const isFailing = usesRbac && (writes.length > 0 || cannotWatch);
  return isFailing ? missingRuleFor(account, target, [...access.missingReads, ...writes]) : undefined;
}

function describeRule({ serviceAccount, apiGroup, resource, verbs }: MissingRule): string {
  const rule = `{apiGroups: ["${apiGroup}"], resources: [${resource}], verbs: [${verbs.join(', ')}]}`;
  return `its ServiceAccount ${serviceAccount.name} lacks the RBAC rule ${rule}`;
}

export function logsCommand({ namespace, name }: WorkloadName): string {
  return kubectl(namespace, 'logs', name, '--all-containers', '--tail=100');
}

function identify({ runner, from }: WithRunner): Pick<Controller, 'name' | 'namespace' | 'logs' | 'clue'> {
  const [name, { namespace }] = [labelOfObject(runner), runner.metadata];
  return {
    name,
    namespace,
    logs: logsCommand({ namespace, name }),
    clue: `${name} in ${namespace} (found by ${from})`,
  };
}

function isIdle({ runner }: Candidate): boolean {
  return !runner || healthOf(runner, []).state === 'failing';
}

/** Whether a sibling that does not run could be the controller, as well as the best candidate could. */
function isIdleRival(sibling: Candidate, best: WithRunner, all: readonly Candidate[]): boolean {
  const { runner, account, granted, auxiliary, score } = sibling;
  if (!isIdle(sibling)) return false;
  // Names cannot tell whether a node agent or its controller finalizes a kind.
  if (isNodeAgentOf(sibling, best))
    return !best.deploys && all.filter((each) => isNodeAgentOf(each, best)).every(isIdle);
  // An old copy of the controller has the same images, or is in another namespace.
  const isCopy = account.namespace !== best.account.namespace || `${imagesOf(runner)}` === `${imagesOf(best.runner)}`;
  return granted && !auxiliary && !isCopy && score >= best.score;
}

function betweenSiblings(best: WithRunner, idle: Candidate, findings: Findings): Verdict {
  const other = hasRunner(idle)
    ? `${labelOfObject(idle.runner)}, which has no ready pod`
    : `the missing workload of ServiceAccount ${idle.account.namespace}/${idle.account.name}`;
  const clue = [`the controller is either ${labelOfObject(best.runner)} or ${other}`, ...findings.gaps].join('; ');
  return { state: 'unknown', clue, candidates: namesOf(runnersOf([idle, best])) };
}

/** An old Lease stays behind when its name changes, so it counts only if no other is held. */
function lapsedLeaseIn({ ownLeases, leases, activity, now }: Findings): string | undefined {
  const [lease] = ownLeases;
  const isLed = activity !== undefined || [...ownLeases, ...leases].some((each) => isHeld(each, now));
  return lease && !isLed ? describeLease(lease, now) : undefined;
}

function byLiveWorkload(best: WithRunner, findings: Findings): Verdict {
  const { clue, ...workload } = identify(best);
  const health = healthOf(best.runner, findings.pods);
  const idle = findings.candidates.find((each, _, all) => each !== best && isIdleRival(each, best, all));
  if (idle && health.state === 'running') return betweenSiblings(best, idle, findings);
  const close = runnersOf(findings.candidates.filter(({ score }) => best.score - score < CLOSE));
  const candidates = close.length > 1 ? namesOf(close) : undefined;
  const others = findings.candidates.filter((each) => isLive(each) && each.granted && !each.auxiliary);
  const partners = namesOf(runnersOf(others).filter((each) => !close.includes(each)));
  const named = {
    ...workload,
    ...(partners.length > 0 && { partners }),
    ...(best.guessed && { guessed: true }),
    trouble: health.trouble,
    candidates,
  };
  // Without RBAC, names often point to a sibling workload, so the state stays unknown.
  if (findings.rbacFailed)
    return {
      ...named,
      state: 'unknown',
      likely: health.state,
      clue: `${clue} ${health.text}; ${findings.gaps.join('; ')}`,
    };
  const missingRule = missingRuleOf(best, findings);
  const lapsed = health.state === 'running' && !missingRule && lapsedLeaseIn(findings);
  if (lapsed) return { ...named, state: 'running', leaderless: true, clue: `${clue} ${health.text}, but ${lapsed}` };
  if (!missingRule) return { ...named, state: health.state, clue: `${clue} ${health.text}` };
  const link = health.state === 'running' ? 'but' : 'and';
  return {
    ...named,
    state: 'failing',
    missingRule,
    clue: `${clue} ${health.text}, ${link} ${describeRule(missingRule)}`,
  };
}

/** Says so if the controller runs somewhere else. */
function leaseHeldElsewhere({ leases, now }: Findings): string[] {
  return leases
    .filter((lease) => isHeld(lease, now))
    .slice(0, 1)
    .map((lease) => describeLease(lease, now));
}

/** What could be the controller, although the best candidate does not run. One that can only read it could not. */
function rivalsIn({ candidates, wildcards }: Findings): Runner[] {
  const [best] = candidates;
  // An unused ServiceAccount proves nothing while a workload that fits is only scaled to 0.
  const ranked = candidates.filter(best?.runner ? isLive : hasRunner).filter((each) => each.granted || each.related);
  // A wildcard rule casts doubt on `gone`, but is no sign of a controller by itself.
  const unranked = best?.granted || best?.runner ? wildcards.narrow : [];
  return uniqueBy([...runnersOf(ranked), ...unranked], identityOf);
}

/** Shown with `gone`, so that the user can rule these workloads out. */
function caveatsIn({ wildcards }: Findings): string[] {
  const names = listNames(wildcards.broad.map((runner) => `${labelOfObject(runner)} in ${runner.metadata.namespace}`));
  return names ? [`${names} may update any object, but nothing else suggests that it is the controller`] : [];
}

function doubtsIn(findings: Findings): string[] {
  const could = [...rivalsIn(findings).slice(0, MAX_CANDIDATES).map(labelOfObject), ...findings.outsiders];
  return [...(could.length > 0 ? [`${listNames(could)} could also be the controller`] : []), ...findings.gaps];
}

function candidatesIn(findings: Findings, ...first: readonly Runner[]): WorkloadName[] | undefined {
  const rivals = rivalsIn(findings);
  return rivals.length > 0 ? namesOf([...first, ...rivals]) : undefined;
}

function byScaledWorkload(best: WithRunner, findings: Findings): Verdict {
  const { clue, ...workload } = identify(best);
  const doubts = [...leaseHeldElsewhere(findings), ...doubtsIn(findings)];
  return {
    ...workload,
    state: doubts.length > 0 ? 'unknown' : 'gone',
    clue: [`${clue} is scaled to 0`, ...(doubts.length > 0 ? doubts : caveatsIn(findings))].join('; '),
    start: kubectl(workload.namespace, 'scale', labelOfObject(best.runner), '--replicas=1'),
    candidates: candidatesIn(findings, best.runner),
  };
}

function withoutWorkload(best: Candidate | undefined, findings: Findings): Verdict {
  const { target, activity, leases, now } = findings;
  const [sign = activity] = leaseHeldElsewhere(findings);
  const candidates = candidatesIn(findings);
  if (sign) return { state: 'running', clue: sign, candidates };
  const doubts = doubtsIn(findings);
  if (best?.granted && !best.auxiliary) {
    const account = `ServiceAccount ${best.account.namespace}/${best.account.name} may update ${target.resource}`;
    const isShared = findings.candidates.some((each) => isLive(each) && each.account === best.account);
    const uses = findings.gaps.length > 0 ? 'was seen to use' : 'uses';
    const unused = `${account}, but no ${isShared ? 'controller' : 'workload'} ${uses} that ServiceAccount`;
    if (doubts.length > 0) return { state: 'unknown', clue: [unused, ...doubts].join('; '), candidates };
    return { state: 'gone', leftAccount: best.account, clue: [unused, ...caveatsIn(findings)].join('; ') };
  }
  const notes = [...leases.slice(0, 1).map((lapsed) => describeLease(lapsed, now)), ...doubts];
  const rest = notes.length > 0 ? notes : ['it may be uninstalled, or run outside the cluster'];
  return { state: 'unknown', clue: ['no controller found', ...rest].join('; '), candidates };
}

export function decide(findings: Findings): Controller {
  const [best] = findings.candidates;
  const complete = findings.gaps.length === 0;
  if (!best || !hasRunner(best)) return { ...withoutWorkload(best, findings), complete };
  const judge = isScaledToZero(best.runner) ? byScaledWorkload : byLiveWorkload;
  return { ...judge(best, findings), complete };
}
