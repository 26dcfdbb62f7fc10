// Whether one request fails the check. The webhook allows what it cannot read, but a CI check must not.

import jsonPatch from 'fast-json-patch';
import { type JudgeContext, judge } from '../../admission/judge.ts';
import { mutate } from '../../admission/mutate.ts';
import { actsOnParent, metadataOf, type Request } from '../../kube/admission/request.ts';
import { type Kind, resourceTypeOf } from '../../kube/kinds.ts';
import { objectIn, observed, type Question, type Unknown } from '../../kube/view.ts';
import { policySubjectOf } from '../../policy/resolve.ts';
import type { Finding } from '../../rules/finding.ts';
import { unique } from '../../util/collections.ts';
import type { Labels } from '../../util/prune.ts';
import type { PossibleLabels } from './possible-labels.ts';

/** The findings of both webhooks, in the API server's order: a pod is validated as the mutation left it. */
async function admit(request: Request, context: JudgeContext): Promise<Finding[]> {
  const { policy, view, namespaceLabels, now = view.now() } = context;
  const { patch, findings, settings } = mutate(request, { policy, now, namespaceLabels });
  const isPatched = patch.length > 0 && settings.mode !== 'audit';
  // The library's copy separates values that YAML anchors share. structuredClone would not.
  const object = isPatched
    ? jsonPatch.applyPatch(request.object, [...patch], false, false).newDocument
    : request.object;
  return [...findings, ...(await judge({ ...request, object }, context)).findings];
}

export interface Gate {
  readonly warningsAsErrors: boolean;
  readonly hasState: boolean;
}

export type Doubt =
  | { readonly needs: 'namespace-labels' }
  | { readonly needs: 'lookups'; readonly rules: readonly string[]; readonly resources: readonly string[] };

export interface Verdict {
  readonly findings: readonly Finding[];
  /** False where there is a doubt. */
  readonly fails: boolean;
  readonly doubt?: Doubt;
}

/** A state that lacks one of these cannot show what a delete would hit. Rules only add detail from the other kinds. */
const CORE_STATE: readonly Kind[] = ['Pod', 'Node', 'PersistentVolumeClaim', 'PersistentVolume', 'StatefulSet'];

function failing(findings: readonly Finding[], warningsAsErrors: boolean): Finding[] {
  return findings.filter(({ action }) => action === 'deny' || (action === 'warn' && warningsAsErrors));
}

/** Whether this failed lookup could hide a finding. */
function matters(request: Request, { hasState }: Gate, question: Question, { code }: Unknown<unknown>): boolean {
  if (code !== 'omitted') return true;
  // A new object is compared with the manifests beside it. Only an object that it names can be missing.
  if (request.operation === 'CREATE' && !actsOnParent(request)) return question.name !== undefined;
  return !hasState || CORE_STATE.some((kind) => kind === question.type);
}

async function verdictIn(request: Request, context: JudgeContext, gate: Gate): Promise<Verdict> {
  const unread: Question[] = [];
  const view = observed(context.view, (answer, question) => answer.state === 'unknown' && unread.push(question));
  const findings = await admit(request, { ...context, view });
  if (failing(findings, gate.warningsAsErrors).length > 0) return { findings, fails: true };
  if (unread.length === 0) return { findings, fails: false };

  const worstCase = (question: Question, answer: Unknown<unknown>): boolean => matters(request, gate, question, answer);
  // Most manifests name a PVC or a Node that is defined elsewhere, so a warning that they might get is no doubt.
  const countsWarnings = gate.warningsAsErrors && request.operation !== 'CREATE';
  const possible = failing(await admit(request, { ...context, worstCase }), countsWarnings);
  if (possible.length === 0) return { findings, fails: false };
  const rules = unique(possible.map(({ rule }) => rule));
  const saveable = unread.filter(({ type }) => type !== 'NodeReport' && type !== 'APIResource');
  const resources = unique(saveable.map(({ type }) => resourceTypeOf(type).resource)).sort();
  return { findings, fails: false, doubt: { needs: 'lookups', rules, resources } };
}

async function namespaceLabelsOf({ namespace }: Request, { policy, view }: JudgeContext): Promise<Labels | undefined> {
  const stored =
    policy.needsNamespaceLabels && namespace ? objectIn(await view.get('Namespace', namespace)) : undefined;
  return stored && (stored.metadata.labels ?? {});
}

/** Where an override selects on labels that are unknown, it tries each that the namespace could have. */
export async function verdictOn(
  request: Request,
  context: JudgeContext,
  gate: Gate,
  possibleLabels: PossibleLabels,
): Promise<Verdict> {
  const { policy, view, now = view.now() } = context;
  const judgeWith = (namespaceLabels: Labels | undefined): Promise<Verdict> =>
    verdictIn(request, { ...context, namespaceLabels }, gate);
  const known = await namespaceLabelsOf(request, context);
  const needsNone = !policy.needsNamespaceLabels || !request.namespace || policy.rulesFor(request).length === 0;
  if (known || needsNone) return judgeWith(known);

  const subject = policySubjectOf(request, actsOnParent(request) ? undefined : metadataOf(request));
  const candidates = possibleLabels.of(request, policy.resolve(subject, now).undecided);
  const verdicts = await Promise.all((candidates ?? []).map(judgeWith));
  const [first] = verdicts;
  if (first && verdicts.every(({ fails }) => fails === first.fails))
    return verdicts.find(({ doubt }) => doubt) ?? first;
  return { findings: await admit(request, context), fails: false, doubt: { needs: 'namespace-labels' } };
}
