import { actsOnParent, metadataOf, type Request } from '../kube/admission/request.ts';
import { kindOf, type Metadata } from '../kube/kinds.ts';
import type { ClusterView } from '../kube/view.ts';
import { isControlPlane } from '../policy/callers.ts';
import { policySubjectOf, resolveIn, subjectOf } from '../policy/resolve.ts';
import type { Settings } from '../policy/settings.ts';
import type { Finding } from '../rules/finding.ts';
import { howToAllow } from './break-glass.ts';
import { findingOf, hasYielded } from './lower.ts';
import { type JudgeContext, NO_PROBLEMS, runRule, type WordedProblem } from './run-rule.ts';

export interface Judgement {
  readonly findings: readonly Finding[];
  readonly settings: Settings;
  /** Of the object acted on. It is set only if there are findings. */
  readonly uid?: string | undefined;
  /** How to allow a denied request, if the policy permits that. */
  readonly breakGlass?: string | undefined;
}

export function isDenied({ findings }: Judgement): boolean {
  return findings.some(({ action }) => action === 'deny');
}

/** The metadata of the object acted on. A Scale or an Eviction does not carry its parent's, so that may be unknown. */
async function targetMetadata(request: Request, view: ClusterView): Promise<Metadata | undefined> {
  if (!actsOnParent(request)) return metadataOf(request);
  const { group, version, kind, resource, namespace, name } = request;
  const apiVersion = group ? `${group}/${version}` : version;
  const type = kindOf({ apiVersion, kind }) ?? {
    apiVersion,
    kind,
    resource: resource.replace(/\/.*/, ''),
    namespaced: Boolean(namespace),
  };
  const parent = await view.get(type, name, namespace);
  if (parent.state === 'unknown') return undefined;
  return parent.state === 'found' ? parent.value.metadata : {};
}

/** The one engine behind the webhook, `check` and `audit`. */
export async function judge(request: Request, context: JudgeContext): Promise<Judgement> {
  const { policy, view, namespaceLabels } = context;
  const rules = context.rules ?? policy.rulesFor(request);
  if (rules.length === 0 || isControlPlane(request.user)) return { findings: [], settings: policy.base };

  const now = context.now ?? view.now();
  let resolution = policy.resolve(subjectOf(request, namespaceLabels), now);
  if (resolution.undecided.length > 0) {
    const subject = policySubjectOf(request, await targetMetadata(request, view), namespaceLabels);
    resolution = await resolveIn(policy, subject, { ...view, now: () => now });
  }
  const { settings } = resolution;

  const running = rules.map((rule) => (rule.onAllowed ? NO_PROBLEMS : runRule(rule, request, settings, context)));
  const problems = running.some((result) => !Array.isArray(result))
    ? await Promise.all(running)
    : (running as (readonly WordedProblem[])[]);
  const metadata =
    actsOnParent(request) && problems.flat().length > 0 ? await targetMetadata(request, view) : metadataOf(request);

  // Nothing is awaited from here on, so concurrent requests are counted one after another, and only once allowed.
  const counting = rules.filter((rule) => rule.onAllowed && settings.rule(rule).action !== 'off');
  for (const rule of counting)
    problems[rules.indexOf(rule)] = runRule(rule, request, settings, context) as WordedProblem[];
  const counted = (judgement: Judgement): Judgement => {
    for (const rule of isDenied(judgement) ? [] : counting)
      rule.onAllowed?.(request, { options: settings.rule(rule).options, deletes: context.deletes, now });
    return judgement;
  };
  if (problems.every((list) => list.length === 0)) return counted({ findings: [], settings });

  const automation = policy.isAutomation(request.user);
  const lowering = {
    ...resolution,
    policy,
    request,
    automation,
    metadata,
    now,
    worstCase: context.worstCase !== undefined,
  };
  const findings = rules.flatMap((rule, index) =>
    (problems[index] ?? []).map(({ excusedBy, ...problem }) =>
      findingOf(rule, problem, { ...lowering, metadata: excusedBy ?? metadata }),
    ),
  );
  const kept = findings.filter((finding) => !hasYielded(finding, findings, rules));
  const denials = kept.filter(({ action }) => action === 'deny');
  const limits = denials.length > 0 && settings.breakGlass;
  const breakGlass = limits ? howToAllow(denials, request, { metadata: metadata ?? {}, limits, now }) : undefined;
  const isCarriedOut = request.sent !== undefined && !request.dryRun && denials.length === 0;
  const final = kept.map(({ lateFix, ...finding }) =>
    isCarriedOut && lateFix ? { ...finding, fix: lateFix } : finding,
  );
  return counted({ findings: final, settings, uid: metadata?.uid, breakGlass });
}
