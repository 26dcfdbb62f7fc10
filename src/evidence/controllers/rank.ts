// Ranks what could be the controller of a finalizer. RBAC makes the shortlist, and names choose. It reads nothing.

import { groupOf, type KubeObject, type Lease, nameOf, type Workload } from '../../kube/kinds.ts';
import { readinessOf } from '../../kube/pods/workload.ts';
import { unique } from '../../util/collections.ts';
import { type Clue, distinctiveWordsIn, isBuiltInGroup, Names, projectOf, wordsIn } from './clues.ts';
import {
  type Access,
  type Account,
  accountNamed,
  groupsOfAccount,
  type Rbac,
  type Target,
  userNameOf,
} from './rbac.ts';
import { accountOf, imagesOf, isScaledToZero, type Runner, type Runners, reportsReadyPod, userOf } from './runners.ts';

export interface Question {
  readonly target: Target;
  readonly kind: string;
  /** Without it, names alone decide. */
  readonly rbac: Rbac | undefined;
  readonly clues: readonly Clue[];
  /** The leader Leases that fit the object. */
  readonly leases: readonly Lease[];
  /** The project's main operator only deploys the controller, so it matters only while it is down. */
  readonly apart?: boolean | undefined;
  /** The write that the API server refused, by the object's own errors. */
  readonly refused?: { readonly user: string; readonly verb: string } | undefined;
}

export interface Candidate {
  readonly account: Account;
  /** Undefined for a ServiceAccount that has no controller running as it. */
  readonly runner: Runner | undefined;
  /** Undefined if RBAC was not read. */
  readonly access: Access | undefined;
  /** Its RBAC alone make it a candidate: a rule names the API group, and lets it update the object. */
  readonly granted: boolean;
  /** Its names, its Lease or an error tie it to the finalizer's project. */
  readonly related: boolean;
  /** The kind is built in, and only a name in common with the finalizer's project points to it. */
  readonly guessed: boolean;
  /** Its name says that it has another job, such as a webhook or a dashboard. */
  readonly auxiliary: boolean;
  /** It runs on every node, where it may finalize that node's objects. */
  readonly perNode: boolean;
  /** It may update DaemonSets, as an operator does that starts its node agents only when they are needed. */
  readonly deploys: boolean;
  /** The part of the score that comes from RBAC, Leases and errors rather than from names. */
  readonly proof: number;
  readonly score: number;
  /** Completes "found by ...". */
  readonly from: string;
}

const CONTROLLER_WORDS = /operator|controller|manager|provider|provisioner|attacher|csi/;
const ACCOUNT_WORDS = /^(sa|service|account|serviceaccount)$/;
const NODE_WORDS = /^(node|nodeplugin|agent|daemon|daemonset)$/;
/** What projects call the parts that run beside their controller, or once at install time. */
const AUXILIARY_WORDS = new Set(
  `webhook webhooks admission validator injector cainjector cert certs certgen server apiserver api gateway proxy ui web
   dashboard console portal frontend metrics exporter monitor monitoring audit reports notifications agent node daemon
   autoscaler scheduler rbac hook job install installer deployer init upgrade migrate migration uninstall cleanup crds
   test cli backup viewer`.split(/\s+/),
);
const NAME_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/component'];
const POINTS = {
  refused: 20,
  granted: 8,
  wildcard: 2,
  namesResource: 2,
  status: 3,
  finalizers: 1,
  watches: 2,
  lease: 3,
  projectGroup: 2,
  controllerWord: 1,
  ownsAccount: 1,
  anotherProject: -4,
  auxiliaryWord: -2,
  auxiliary: -3,
} as const;

/** By its name or its images. */
export function looksLikeController(runner: Runner): boolean {
  return CONTROLLER_WORDS.test([nameOf(runner), ...imagesOf(runner)].join(' '));
}

export function holdsLease(runner: KubeObject, { metadata, spec }: Lease): boolean {
  // The holder is a pod's name, often with a suffix after an underscore.
  const pod = spec?.holderIdentity?.split('_')[0] ?? '';
  const rest = pod.startsWith(nameOf(runner)) ? pod.slice(nameOf(runner).length) : undefined;
  const isItsPod = rest !== undefined && /^(-[a-z0-9]+){0,2}$/.test(rest);
  return isItsPod && metadata.namespace === runner.metadata.namespace;
}

interface NameFit {
  readonly points: number;
  /** It belongs to the finalizer's project. */
  readonly related: boolean;
  /** The strongest clue that its own name fits. */
  readonly best: Clue | undefined;
  readonly wrongDriver: boolean;
}

function nameFitOf(
  account: Account,
  runner: Runner | undefined,
  access: Access | undefined,
  { target, clues }: Question,
): NameFit {
  const labels = runner?.metadata.labels ?? {};
  const images = imagesOf(runner);
  const strong = new Names([
    account.name,
    runner && nameOf(runner),
    ...NAME_LABELS.map((key) => labels[key]),
    ...images.map((image) => image.split('/').at(-1)),
    // Among those that RBAC picks, a sibling must not win merely by repeating their namespace's name.
    access?.namesGroup ? account.namespace : undefined,
  ]);
  // Everything in the object's own namespace shares that name, so it tells nothing apart.
  const namespace = account.namespace === target.namespace ? undefined : account.namespace;
  const weak = new Names([namespace, labels['app.kubernetes.io/part-of'], ...images, ...(access?.roles ?? [])]);
  const hits = clues.filter((clue) => strong.fit(clue));
  // Weak names count for half, and do not show which program it is.
  const nearby = clues.filter((clue) => clue.shows !== 'controller' && !hits.includes(clue) && weak.fit(clue));
  const all = [...hits, ...nearby];
  const isDriver = ({ shows }: Clue): boolean => shows === 'driver';
  const total = (some: readonly Clue[]): number => some.reduce((sum, { weight }) => sum + weight, 0);
  return {
    points: total(hits) + total(nearby) / 2,
    related: all.some(({ shows }) => shows !== 'part'),
    best: all[0],
    wrongDriver: clues.some(isDriver) && !all.some(isDriver),
  };
}

/** A word that a clue asks for is the controller's job, as in `notifications-controller` for a notification. */
function auxiliaryWordsIn(words: readonly string[], clues: readonly Clue[]): string[] {
  const asked = (word: string): boolean =>
    clues.some((clue) => clue.words.some((each) => each === word || `${each}s` === word));
  return words.filter((word) => AUXILIARY_WORDS.has(word) && !asked(word));
}

/** The last word decides: `backup-operator` is an operator, and `operator-webhook` is a webhook. */
function otherJobsOf(name: string, clues: readonly Clue[]): string[] {
  const words = wordsIn(name);
  return auxiliaryWordsIn(words.slice(words.findLastIndex((word) => CONTROLLER_WORDS.test(word)) + 1), clues);
}

/** What an operator runs for one of its objects, such as a database, is not the operator. */
function isOperand(runner: Runner | undefined, { target, kind }: Question): boolean {
  return (runner?.metadata.ownerReferences ?? []).some(
    (owner) => owner.kind === kind && groupOf(owner.apiVersion ?? '') === target.group,
  );
}

function pointsFor(access: Access | undefined, wildcard: number): number {
  if (!access) return 0;
  const update = access.verbs.length > 0 ? wildcard : 0;
  return (
    (access.namesGroup ? POINTS.granted : update) +
    Number(access.namesResource) * POINTS.namesResource +
    Number(access.writesStatus) * POINTS.status +
    Number(access.writesFinalizers) * POINTS.finalizers +
    Number(access.watches) * POINTS.watches
  );
}

/** For a finalizer on a built-in kind: its controller usually has kinds of its own, under the same domain. */
function hasProjectGroup(user: string, { clues, target, rbac }: Question): boolean {
  if (!isBuiltInGroup(target.group)) return false;
  const projects = clues.filter(({ shows }) => shows === 'project').map(({ words }) => words.join());
  return rbac?.groupsOf(user).some((group) => projects.includes(projectOf(group).join())) ?? false;
}

/** An operator with kinds of its own often updates other projects' kinds too, without being their controller. */
function isOfAnotherProject(user: string, { target, rbac }: Question): boolean {
  const project = projectOf(target.group).join();
  if (isBuiltInGroup(target.group) || project === '') return false;
  return rbac?.groupsOf(user).some((group) => !isBuiltInGroup(group) && projectOf(group).join() !== project) ?? false;
}

/** A framework's plugins share its finalizer. Each is named after what it serves, and this one serves other kinds. */
function isOtherPlugin(runner: Runner, { target, kind, clues, rbac }: Question): boolean {
  const names = new Names([nameOf(runner), ...imagesOf(runner).map((image) => image.split('/').at(-1))]);
  const has = (word: string): boolean => names.fit({ words: [word], shows: 'project' });
  if (!rbac || isBuiltInGroup(target.group)) return false;
  if (distinctiveWordsIn(`${target.group.replace(/\.[^.]+$/, '')} ${kind}`).some(has)) return false;
  const served = rbac
    .groupsOf(userOf(runner))
    .filter((group) => !isBuiltInGroup(group))
    .flatMap((group) => distinctiveWordsIn(group.split('.')[0] ?? ''))
    .filter((word) => !clues.some(({ words }) => words.includes(word)));
  return ['provider', 'plugin', ...served].some(has);
}

/** A database has the name of its operator too, but for the last word. */
function reasonByName(runner: Runner, access: Access | undefined, { from }: Clue): string | undefined {
  return /(operator|controller)$/.test(from) && !looksLikeController(runner) && !access?.watches ? undefined : from;
}

/** For a workload that may not update the object, or whose RBAC is not known. */
function reasonWithoutRbac(
  runner: Runner,
  access: Access | undefined,
  { related, best }: NameFit,
  question: Question,
): string | undefined {
  const isCustom = !isBuiltInGroup(question.target.group);
  if (isCustom && access?.writesStatus) return 'its RBAC rules';
  if (access && auxiliaryWordsIn(wordsIn(nameOf(runner)), question.clues).length > 0) return undefined;
  if (best?.shows === 'controller') return reasonByName(runner, access, best);
  if (isCustom && wordsIn(nameOf(runner)).includes(question.kind.toLowerCase()) && looksLikeController(runner))
    return best?.from;
  // A sibling reads this kind too, and has kinds of its own to write.
  if (access?.writesOtherKinds || (question.apart && reportsReadyPod(runner as Workload))) return undefined;
  if (isCustom && access?.watches) return 'its RBAC rules';
  return related && looksLikeController(runner) && !isOtherPlugin(runner, question) ? best?.from : undefined;
}

/** Why it is on the shortlist, if it is. */
function reasonFor(
  { access, runner, auxiliary }: Pick<Candidate, 'access' | 'runner' | 'auxiliary'>,
  names: NameFit,
  question: Question,
): string | undefined {
  if (!access?.verbs.length)
    return runner && !(access && auxiliary) ? reasonWithoutRbac(runner, access, names, question) : undefined;
  if (access.namesGroup && (names.related || !isBuiltInGroup(question.target.group))) return 'its RBAC rules';
  return names.related ? (names.best?.from ?? 'its RBAC rules') : undefined;
}

/** Of the workloads that share a ServiceAccount, the one that it was made for has its name. */
function isNamedAfter(account: Account, name: string): boolean {
  const words = wordsIn(name);
  return wordsIn(account.name).every((word) => words.includes(word) || ACCOUNT_WORDS.test(word));
}

/** Undefined if it could not be the controller, whatever else the cluster runs. */
export function candidateFor(account: Account, runner: Runner | undefined, question: Question): Candidate | undefined {
  const { target, rbac, clues } = question;
  const user = userNameOf(account);
  const access = rbac?.accessOf(user, target);
  const name = runner ? nameOf(runner) : account.name;
  const auxiliary = otherJobsOf(name, clues).length > 0 || isOperand(runner, question);
  const names = nameFitOf(account, runner, access, question);
  if (names.wrongDriver) return undefined;
  const inProject = hasProjectGroup(user, question);
  const lease = runner && question.leases.find((each) => holdsLease(runner, each));
  const refused = user === question.refused?.user;
  const from =
    (refused ? "the API server's error" : undefined) ??
    reasonFor({ access, runner, auxiliary }, { ...names, related: names.related || inProject }, question) ??
    (lease && `the leader Lease ${nameOf(lease)}`);
  if (!from) return undefined;
  const witnessed = Number(refused) * POINTS.refused + (lease ? POINTS.lease : 0);
  const proof = witnessed + pointsFor(access, POINTS.wildcard);
  const score =
    witnessed +
    // A wildcard is as good as a rule once a name shows that this is the program.
    pointsFor(access, names.best?.shows === 'controller' ? POINTS.granted : POINTS.wildcard) +
    Number(!names.related && isOfAnotherProject(user, question)) * POINTS.anotherProject +
    names.points +
    Number(inProject) * POINTS.projectGroup +
    Number(isNamedAfter(account, name)) * POINTS.ownsAccount +
    Number(CONTROLLER_WORDS.test(name)) * POINTS.controllerWord +
    Number(auxiliaryWordsIn(wordsIn(name), clues).length > 0) * POINTS.auxiliaryWord +
    Number(auxiliary) * POINTS.auxiliary;
  const related = names.related || inProject || refused || lease !== undefined || !access?.watches;
  const granted = access?.namesGroup ?? false;
  const ties = [granted, inProject, refused, lease, names.best?.shows === 'controller', !isBuiltInGroup(target.group)];
  const guessed = !ties.some(Boolean);
  const perNode = runner ? runner.kind === 'DaemonSet' : wordsIn(name).some((word) => NODE_WORDS.test(word));
  const daemonSets = { group: 'apps', resource: 'daemonsets', namespace: account.namespace };
  const deploys = Boolean(rbac?.accessOf(user, daemonSets).verbs.length);
  return { account, runner, access, granted, related, guessed, auxiliary, perNode, deploys, proof, score, from };
}

/** A webhook that runs as the operator's ServiceAccount has the operator's RBAC, but does not do its work. */
function onlySharesAccount(runner: Runner, account: Account, clues: readonly Clue[]): boolean {
  if (account.name === 'default') return false;
  const [name, own] = [nameOf(runner), wordsIn(account.name)];
  const jobs = otherJobsOf(name, clues);
  if (jobs.length > 0) return !jobs.some((word) => own.includes(word));
  if (!CONTROLLER_WORDS.test(account.name)) return false;
  const extra = wordsIn(name).filter((word) => !own.includes(word));
  // Such as `acme-extensions`, running as `acme-controller`.
  if (!CONTROLLER_WORDS.test(name)) return extra.length > 0 && extra.length < wordsIn(name).length;
  // Such as `billing-controller`, running as `acme-controller`, if nothing in the object mentions billing.
  const job = distinctiveWordsIn(extra.join(' '));
  const isAskedFor = clues.some((clue) => new Names(job).fit(clue));
  const namesake = distinctiveWordsIn(account.name).filter((word) => !ACCOUNT_WORDS.test(word));
  return job.length > 0 && !isAskedFor && namesake.some((word) => !name.replaceAll('-', '').includes(word));
}

/** Ties go to what runs, then to what wants no pod, and then to the object's own namespace. */
function byRank({ target }: Question): (a: Candidate, b: Candidate) => number {
  const wantsNoPod = (runner: Runner): boolean =>
    isScaledToZero(runner) || readinessOf(runner as Workload)?.wanted === 0;
  const presence = ({ runner }: Candidate): number => (runner ? 2 - Number(wantsNoPod(runner)) : 0);
  const local = ({ account }: Candidate): number => Number(account.namespace === target.namespace);
  return (a, b) => b.score - a.score || presence(b) - presence(a) || local(b) - local(a);
}

function candidatesAs(account: Account, runners: readonly Runner[], question: Question): Candidate[] {
  const candidates = runners.flatMap((runner) => candidateFor(account, runner, question) ?? []);
  if (!runners.every((runner) => onlySharesAccount(runner, account, question.clues))) return candidates;
  // The account's own controller is missing, and it would have ranked above those that share the account.
  const missing = candidateFor(account, undefined, question);
  if (!missing) return candidates;
  return [{ ...missing, score: Math.max(missing.score, ...candidates.map(({ score }) => score + 1)) }, ...candidates];
}

function usersToJudge(question: Question, runners: Runners): string[] {
  const { target, clues, leases, rbac, refused } = question;
  const subjects = rbac?.subjectsFor(target) ?? [];
  const groups = subjects.filter((subject) => subject.startsWith('system:serviceaccounts'));
  const isReached = (runner: Runner): boolean =>
    leases.some((lease) => holdsLease(runner, lease)) ||
    groupsOfAccount(accountOf(runner)).some((group) => groups.includes(group));
  return unique([
    ...runners.usersFitting(clues),
    ...(leases.length + groups.length > 0 ? runners.all.filter(isReached).map(userOf) : []),
    ...subjects,
    ...(refused ? [refused.user] : []),
  ]);
}

/** Whether it runs on every node beside `other`, with no less right to update the object. */
export function isNodeAgentOf(agent: Candidate, other: Candidate): boolean {
  const isPeer = agent.account.namespace === other.account.namespace && agent.proof >= other.proof;
  return isPeer && agent.perNode && !other.perNode && agent.related && Boolean(agent.access?.verbs.length);
}

/** A CSI provisioner hands work to its node plugin through the driver's own kinds, and the node plugin cleans up. */
function withNodePluginFirst(ranked: Candidate[], { target }: Question): Candidate[] {
  const [best] = ranked;
  const provisions = imagesOf(best?.runner).some((image) => image.includes('csi-provisioner'));
  if (!best || !provisions || isBuiltInGroup(target.group) || target.group.endsWith('.k8s.io')) return ranked;
  const plugin = ranked.find((each) => isNodeAgentOf(each, best));
  return plugin ? [{ ...plugin, score: best.score }, ...ranked.filter((each) => each !== plugin)] : ranked;
}

/** Of an operator that is installed once for each namespace, the object's own copy handles it, whatever its RBAC. */
function withLocalCopyFirst(ranked: Candidate[], { target }: Question): Candidate[] {
  const [best] = ranked;
  const isCopy = ({ runner, account }: Candidate): boolean =>
    account.namespace === target.namespace && runner?.metadata.name === best?.runner?.metadata.name;
  const local = best?.runner && ranked.find((each) => isCopy(each) && each.runner && !isScaledToZero(each.runner));
  return local ? [{ ...local, score: best.score }, ...ranked.filter((each) => each !== local)] : ranked;
}

/** Best first. */
export function rankCandidates(question: Question, runners: Runners): Candidate[] {
  const candidates = usersToJudge(question, runners).flatMap((user) => {
    const account = accountNamed(user);
    return account ? candidatesAs(account, runners.runningAs(user), question) : [];
  });
  return withNodePluginFirst(withLocalCopyFirst(candidates.sort(byRank(question)), question), question);
}
