// An object that its finalizers keep: what they wait for, whether their controller is there, and what to do.

import { onceFor } from '../../evidence/cache.ts';
import type { Controller } from '../../evidence/controllers/controller.ts';
import { protectionOf } from '../../evidence/controllers/protection.ts';
import { findController } from '../../evidence/controllers/search.ts';
import { type Complaint, complaintsOf, failingConditions } from '../../evidence/objects/complaints.ts';
import { lookUpAnyOwner } from '../../evidence/objects/references.ts';
import {
  type CustomObject,
  controllerOf,
  identityOf,
  isTerminating,
  type KubeObject,
  labelOfObject,
  nameOf,
} from '../../kube/kinds.ts';
import { type AdmissionRefusal, type ClusterView, hasFailed, type Lookup, objectIn } from '../../kube/view.ts';
import { uniqueBy } from '../../util/collections.ts';
import { some } from '../../util/text.ts';
import { finalizerRowOf } from '../../vendors/finalizers.ts';
import { about, quoted } from '../phrases.ts';
import { type Evidence, type Step, step } from '../types.ts';
import { aboutUntriedWebhooks, holdNamedIn, holdOnFinalizerRemoval } from './admission.ts';
import { type Blockers, blockersOf, type Missing } from './blockers.ts';
import { controllerEvidence, controllerSteps, isDown, summaryOf } from './controller.ts';
import { byBlockers } from './dependents.ts';
import { probeRemoval, removalSteps } from './finalizer-removal.ts';
import { type Hold, NOT_HELD, type Tracer, withEvidence } from './hold.ts';
import { holdByProtection, holdOfLeftOver } from './protection.ts';

const MAX_QUOTED = 5;

/** The one that holds it. Kubernetes' own go once the others' work is done. */
export function leadingFinalizer({ metadata: { finalizers = [] } }: KubeObject): string | undefined {
  return finalizers.find((name) => finalizerRowOf(name)?.runsAs !== 'control-plane') ?? finalizers[0];
}

/** Its own complaints or, where it has none, its owner's. */
async function quotesOf(object: KubeObject, view: ClusterView): Promise<{ own: Complaint[]; evidence: Evidence[] }> {
  const reference = controllerOf(object) ?? object.metadata.ownerReferences?.[0];
  const [own, lookup] = await Promise.all([
    complaintsOf(object, view),
    reference && lookUpAnyOwner(object, reference, view),
  ]);
  const owner = lookup && objectIn(lookup);
  const owners = owner ? await onceFor(view, `complaints ${identityOf(owner)}`, () => complaintsOf(owner, view)) : [];
  const gone =
    lookup?.state === 'absent' && lookup.proven
      ? [about(object, `Its owner, ${reference?.kind} ${reference?.name}, no longer exists.`)]
      : [];
  const distinct = uniqueBy(own, ({ heading, message }) => message || heading);
  const inherited = owners
    .filter(({ message }) => !own.some((each) => each.message === message))
    .slice(0, own.length > 0 ? 1 : 2);
  const whose = `Its owner, ${owner?.kind} ${owner && nameOf(owner)}, has `;
  return {
    own,
    evidence: [
      ...distinct.slice(0, MAX_QUOTED).map((each) => quoted(each)),
      ...inherited.map((each) => quoted(each, whose)),
      ...gone,
    ],
  };
}

function putBack(missing: readonly Missing[]): Step[] {
  if (missing.length === 0) return [];
  const labels = some(missing.map(({ label }) => label));
  const text = missing.every(({ certain }) => certain)
    ? `Put back ${labels}, which its controller may need for the clean-up, until the deletion is done.`
    : `Check that ${labels} exists. If not, put it back until the deletion is done.`;
  return [step('repair', text)];
}

function ownRepairs(
  { holds = [], metadata }: CustomObject,
  finalizer: string,
  { missing, users }: Blockers,
  complaints: readonly Complaint[],
): Step[] {
  const { wayOut, clusterScopedWayOut } = finalizerRowOf(finalizer) ?? {};
  const waysOut = [wayOut, !metadata.namespace && clusterScopedWayOut].filter(Boolean).join(' ');
  const guarded = complaints.some(({ message }) => /(delet|terminat)\w*[ _-]?protect/i.test(message));
  return [
    ...(holds.length > 0
      ? [step('repair', `If it is really meant to go, clear ${some(holds)}, which holds its controller back.`)]
      : []),
    ...(guarded
      ? [
          step(
            'repair',
            'It has deletion protection. Turning that off finishes the deletion and destroys what it stands for, so first be sure that you want that.',
          ),
        ]
      : []),
    ...putBack(missing.filter(({ lost }) => !lost)),
    ...(users.length > 0
      ? [
          step(
            'repair',
            `If its controller waits for ${some(users.map(labelOfObject))}, point ${users.length > 1 ? 'them' : 'it'} at something else.`,
          ),
        ]
      : []),
    ...(waysOut ? [step('repair', waysOut)] : []),
  ];
}

/** What is known of an object and its leading finalizer. */
interface Findings {
  readonly object: CustomObject;
  readonly finalizer: string;
  readonly controller: Controller;
  readonly blockers: Blockers;
  readonly complaints: readonly Complaint[];
  readonly refusal: Lookup<AdmissionRefusal>;
}

function isRunByKubernetes({ finalizer, controller }: Findings): boolean {
  return finalizerRowOf(finalizer)?.runsAs === 'control-plane' && controller.state !== 'failing';
}

/** What it waited for has gone, so its controller no longer looks at it, running or not. */
function isLeftOver({ finalizer }: Findings): boolean {
  return finalizerRowOf(finalizer)?.whileExists !== undefined;
}

function needsController(findings: Findings): boolean {
  return !isRunByKubernetes(findings) && !isLeftOver(findings) && isDown(findings.controller);
}

function aboutHolders({ object, blockers }: Findings): Evidence[] {
  return [
    ...(object.holds?.length ? [about(object, `It has ${some(object.holds)}.`)] : []),
    ...blockers.evidence,
    ...(blockers.users.length > 0
      ? [about(object, `It is still named by ${some(blockers.users.map(labelOfObject))}.`)]
      : []),
  ];
}

function aboutController(findings: Findings, blocked: Hold | undefined): Evidence[] {
  const isBesideThePoint = (blocked && isRunByKubernetes(findings)) || isLeftOver(findings);
  return isBesideThePoint ? [] : [controllerEvidence(findings.finalizer, findings.controller)];
}

/** Its own repairs come before those of what it waits for. */
function behind(blocked: Hold, findings: Findings): Hold {
  const { object, finalizer, blockers, complaints, controller } = findings;
  const steps = [
    ...(object.holds?.length || blockers.missing.length > 0 ? ownRepairs(object, finalizer, blockers, complaints) : []),
    ...(needsController(findings) && blocked.steps?.length ? controllerSteps(finalizer, controller) : []),
    ...(blocked.steps ?? []),
  ];
  return { ...blocked, steps };
}

function asRoot(findings: Findings): Hold {
  const { object, finalizer, blockers, complaints, controller, refusal } = findings;
  const { namespace, finalizers = [] } = object.metadata;
  if (isLeftOver(findings)) return holdOfLeftOver(object, finalizer, findings);
  const repairs = ownRepairs(object, finalizer, blockers, complaints);
  const revive = controllerSteps(finalizer, controller);
  const comesFirst = needsController(findings);
  const lost = blockers.missing.flatMap(({ label, lost }) => (lost ? label : []));
  const reasons = complaints.map(({ reason }) => reason);
  return {
    cause: 'content-finalizer',
    summary: `It is kept by ${some(finalizers)}${comesFirst ? `, ${summaryOf(controller)}` : ''}.`,
    signature: JSON.stringify([
      namespace,
      finalizers,
      controller.state,
      controller.name,
      repairs,
      reasons,
      hasFailed(refusal),
    ]),
    steps: [
      ...(comesFirst ? [...revive, ...repairs] : [...repairs, ...revive]),
      ...removalSteps(object, finalizer, findings, lost),
    ],
  };
}

/** For an object of any kind. */
export async function holdByFinalizers(object: CustomObject, tracer: Tracer): Promise<Hold> {
  const { view } = tracer;
  const finalizer = leadingFinalizer(object);
  if (!isTerminating(object))
    return {
      ...NOT_HELD,
      evidence: failingConditions(object)
        .slice(0, 1)
        .map((each) => quoted(each)),
    };
  if (finalizer === undefined) return { cause: 'within-grace', summary: 'Nothing holds it, so it is about to go.' };
  const [quotes, protection] = await Promise.all([quotesOf(object, view), protectionOf(object, finalizer, view)]);
  if (protection?.waitsFor.length || protection?.unread)
    return withEvidence(await holdByProtection(object, finalizer, protection, tracer), quotes.evidence);
  const refusal = await probeRemoval(object, finalizer, tracer);
  const [controller, blockers, refused] = await Promise.all([
    findController(object, finalizer, view),
    blockersOf(object, quotes.own, view),
    holdOnFinalizerRemoval(object, refusal, view),
  ]);
  const findings = { object, finalizer, controller, blockers, complaints: quotes.own, refusal };
  const blocked = await byBlockers(object, blockers, tracer);
  const messages = quotes.own.map(({ message }) => message);
  const admission = refused ?? (await holdNamedIn(messages, 'a write that its controller needs', view));
  const evidence = [
    ...quotes.evidence,
    ...aboutHolders(findings),
    ...(blocked || admission || refusal.state !== 'unknown' ? [] : await aboutUntriedWebhooks(object, view)),
    ...aboutController(findings, blocked),
  ];
  if (!admission)
    return { ...withEvidence(blocked ? behind(blocked, findings) : asRoot(findings), evidence), controller };
  const again = needsController(findings) ? [step('inspect', 'Then ask again, for its finalizer.')] : [];
  const steps = [...(admission.steps ?? []), ...again];
  return { ...withEvidence(admission, evidence), steps, controller, heldBy: blocked?.heldBy ?? [] };
}
