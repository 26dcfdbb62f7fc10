// Whether one request fails the check. The webhook allows what it cannot read, but a CI check must not.

import jsonPatch from 'fast-json-patch';
import { judge } from '../../admission/judge.ts';
import { mutate } from '../../admission/mutate.ts';
import type { JudgeContext } from '../../admission/run-rule.ts';
import { pathOf } from '../../cluster/client/paths.ts';
import { actsOnParent, type Request } from '../../kube/admission/request.ts';
import { isWhole, type Kind, resourceTypeOf } from '../../kube/kinds.ts';
import { kubectl, pluginCommand } from '../../kube/kubectl.ts';
import { objectIn, observed, type Question, type Unknown } from '../../kube/view.ts';
import type { Finding } from '../../rules/finding.ts';
import { unique } from '../../util/collections.ts';
import type { Labels } from '../../util/prune.ts';

export interface CheckContext extends JudgeContext {
  readonly now: number;
  readonly warningsAsErrors: boolean;
  readonly hasState: boolean;
}

/** The findings of both webhooks, in the API server's order: a pod is validated as the mutation left it. */
export async function admit(request: Request, context: CheckContext): Promise<Finding[]> {
  const { patch, findings, settings } = mutate(request, context);
  const isPatched = patch.length > 0 && settings.mode !== 'audit';
  // The library's copy separates values that YAML anchors share. structuredClone would not.
  const object = isPatched
    ? jsonPatch.applyPatch(request.object, [...patch], false, false).newDocument
    : request.object;
  return [...findings, ...(await judge({ ...request, object }, context)).findings];
}

interface Verdict {
  readonly findings: readonly Finding[];
  readonly fails: boolean;
  /** What the verdict depends on and the files do not show, with what to pass. */
  readonly doubt?: string;
}

/** A state that lacks one of these cannot show what a delete would hit. Rules only add detail from the other kinds. */
const CORE_STATE: readonly Kind[] = ['Pod', 'Node', 'PersistentVolumeClaim', 'PersistentVolume', 'StatefulSet'];

function failing(findings: readonly Finding[], warningsAsErrors: boolean): Finding[] {
  return findings.filter(({ action }) => action === 'deny' || (action === 'warn' && warningsAsErrors));
}

/** Whether this failed lookup could hide a finding. */
function matters(request: Request, hasState: boolean, question: Question, { code }: Unknown<unknown>): boolean {
  if (code !== 'omitted') return true;
  // A new object is compared with the manifests beside it. Only an object that it names can be missing.
  if (request.operation === 'CREATE' && !actsOnParent(request)) return question.name !== undefined;
  return !hasState || CORE_STATE.some((kind) => kind === question.type);
}

async function verdictIn(request: Request, context: CheckContext): Promise<Verdict> {
  const { warningsAsErrors, hasState } = context;
  const unread: Question[] = [];
  const view = observed(context.view, (answer, question) => answer.state === 'unknown' && unread.push(question));
  const findings = await admit(request, { ...context, view });
  const fails = failing(findings, warningsAsErrors).length > 0;
  if (fails || unread.length === 0) return { findings, fails };

  const worstCase = matters.bind(undefined, request, hasState);
  // Most manifests name a PVC or a Node that is defined elsewhere, so a warning that they might get is no doubt.
  const countsWarnings = warningsAsErrors && request.operation !== 'CREATE';
  const possible = failing(await admit(request, { ...context, worstCase }), countsWarnings);
  if (possible.length === 0) return { findings, fails };
  const dump = pluginCommand(undefined, 'dump', '-A');
  // Other rules' reads do not matter where only custom rules are in doubt, unless those ask for the impact.
  const onlyLookups = possible.every(({ rule }) =>
    context.policy.customRules.some(
      ({ id, custom }) => id === rule && !custom?.uses.some(({ name }) => name === 'impact'),
    ),
  );
  const saveable = unread.filter(({ type }) =>
    onlyLookups ? isWhole(type) || type === 'Namespace' : type !== 'NodeReport' && type !== 'APIResource',
  );
  const resources = unique(saveable.map(({ type }) => resourceTypeOf(type).resource)).sort();
  const rules = unique(possible.map(({ rule }) => rule)).join(', ');
  // A dump does not have whole objects. Only a raw list shows its kind when it is empty.
  const commands = saveable.map(({ type }) =>
    isWhole(type) ? kubectl(undefined, 'get', '--raw', pathOf(type)) : dump,
  );
  const doubt =
    `Rule ${rules} needs to read ${resources.join(', ') || 'the cluster'}. ` +
    `Pass --state with the output of: ${unique(commands).join('; ') || dump}`;
  return { findings, fails, doubt };
}

/** Where an override selects on labels that are unknown, it tries each that the namespace could have. */
export async function verdictOn(
  request: Request,
  context: CheckContext,
  possibleLabels: (request: Request) => readonly Labels[],
): Promise<Verdict> {
  const { policy, view } = context;
  if (!policy.needsNamespaceLabels || !request.namespace || policy.rulesFor(request).length === 0)
    return verdictIn(request, context);
  const stored = objectIn(await view.get('Namespace', request.namespace));
  const candidates = stored ? [stored.metadata.labels ?? {}] : possibleLabels(request);
  const verdicts = await Promise.all(
    candidates.map((namespaceLabels) => verdictIn(request, { ...context, namespaceLabels })),
  );
  const [first] = verdicts;
  if (first && verdicts.every(({ fails }) => fails === first.fails))
    return verdicts.find(({ doubt }) => doubt) ?? first;
  const doubt =
    `The policy has a namespaceSelector, and the labels of namespace ${request.namespace} are unknown. ` +
    'Add its Namespace manifest to the files, or pass --state with the output of: ' +
    kubectl(undefined, 'get', 'namespaces', '-o', 'json');
  return { findings: await admit(request, context), fails: false, doubt };
}
