import { type Request, targetOf } from '../kube/admission/request.ts';
import type { Pod, PodSpec } from '../kube/kinds.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { graceOf, isMirror } from '../kube/pods/pod.ts';
import { risksOf } from '../kube/pods/risks.ts';
import type { Resolution } from '../policy/policy.ts';
import { subjectOf } from '../policy/resolve.ts';
import type { Finding } from '../rules/finding.ts';
import { gracePeriodLimits } from '../rules/grace-period-limits.ts';
import { isRecord } from '../util/prune.ts';
import { parseDuration } from '../util/time.ts';
import type { Judgement } from './judge.ts';
import { findingOf } from './lower.ts';
import type { JudgeContext } from './run-rule.ts';
import { worded } from './run-rule.ts';

export interface PatchOperation {
  readonly op: 'add';
  readonly path: string;
  readonly value: unknown;
}

export interface Mutation extends Judgement {
  /** What would be changed. In audit mode it is not sent. */
  readonly patch: readonly PatchOperation[];
}

/** It has no view, since a pod's creation waits for no lookup. */
type MutateContext = Pick<JudgeContext, 'policy' | 'namespaceLabels'> & { readonly now: number };

function add(path: string, value: unknown): PatchOperation {
  return { op: 'add', path, value };
}

function annotate(pod: Pod, { settings, undecided }: Resolution): PatchOperation[] {
  const present: unknown = pod.metadata.annotations ?? undefined;
  if (present !== undefined && !isRecord(present)) return [];
  const wanted: Record<string, string> = {};
  // A wrong timer would stay with the pod for life. With none, the watchdog goes by the policy.
  const timerIsKnown = !undecided.some((layer) => layer.watchdog?.stuckAfter);
  if (timerIsKnown && parseDuration(present?.[ANNOTATIONS.stuckAfter]) === undefined)
    wanted[ANNOTATIONS.stuckAfter] = settings.watchdog.stuckAfterText;
  const risks = risksOf(pod.spec).join(',');
  if (risks !== (present?.[ANNOTATIONS.risks] ?? '')) wanted[ANNOTATIONS.risks] = risks;
  const entries = Object.entries(wanted);
  // Adding below a map that is absent fails the request, even under failurePolicy: Ignore.
  if (!present) return entries.length > 0 ? [add('/metadata/annotations', wanted)] : [];
  return entries.map(([key, value]) => add(`/metadata/annotations/${key.replace('/', '~1')}`, value));
}

/** The API server refuses a pod whose hook sleeps for longer than its grace, so those must be shortened with it. */
function shortenSleeps(spec: PodSpec, grace: number): PatchOperation[] {
  return (['containers', 'initContainers'] as const).flatMap((list) =>
    (spec[list] ?? []).flatMap(({ lifecycle }, index) =>
      (['preStop', 'postStart'] as const)
        .filter((hook) => (lifecycle?.[hook]?.sleep?.seconds ?? 0) > grace)
        .map((hook) => add(`/spec/${list}/${index}/lifecycle/${hook}/sleep/seconds`, grace)),
    ),
  );
}

function clamp(
  request: Request,
  pod: Pod,
  resolution: Resolution,
  { policy, now }: MutateContext,
): Mutation | undefined {
  const { settings, undecided } = resolution;
  const { action, options } = settings.rule(gracePeriodLimits);
  const grace = graceOf(pod.spec);
  if (!options.clamp || action === 'off' || !isRecord(pod.spec) || typeof grace !== 'number' || isMirror(pod))
    return undefined;
  const clamped = Math.min(Math.max(grace, options.minSeconds), options.maxSeconds);
  if (clamped === grace || undecided.some((layer) => layer.rules?.[gracePeriodLimits.id])) return undefined;
  const context = { ...resolution, policy, request, automation: false, metadata: pod.metadata, now };
  const findingThat = (verb: string): Finding => {
    const message = `The grace period of pod ${targetOf(request)} ${verb} changed from ${grace}s to ${clamped}s.`;
    const fix = `Set terminationGracePeriodSeconds between ${options.minSeconds} and ${options.maxSeconds}.`;
    const problem = worded({ message, fix, path: 'spec.terminationGracePeriodSeconds', onlyWarn: 'rule' });
    return findingOf(gracePeriodLimits, problem, context);
  };
  const done = findingThat('was');
  const findings = [done.action === 'audit' ? findingThat('would be') : done];
  const patch = [add('/spec/terminationGracePeriodSeconds', clamped), ...shortenSleeps(pod.spec, clamped)];
  return { findings, settings, patch: done.enforced === 'warn' ? patch : [] };
}

/** Only a new pod is changed, never a template, so that git and the cluster do not drift apart. */
export function mutate(request: Request, context: MutateContext): Mutation {
  const { policy, now, namespaceLabels } = context;
  const pod = request.object as Pod | undefined;
  if (!pod || request.operation !== 'CREATE' || request.resource !== 'pods' || request.group !== '') {
    return { patch: [], findings: [], settings: policy.base };
  }
  const resolution = policy.resolve(subjectOf(request, namespaceLabels), now);
  const { settings, undecided } = resolution;
  if (undecided.some(({ mode }) => mode === 'audit')) return { patch: [], findings: [], settings };
  const { patch = [], findings = [] } = clamp(request, pod, resolution, context) ?? {};
  return { patch: [...annotate(pod, resolution), ...patch], findings, settings };
}
