import { DECISION_MESSAGE, decisionOf } from '../admission/decision.ts';
import { isDenied, type JudgeContext, judge } from '../admission/judge.ts';
import { type Mutation, mutate } from '../admission/mutate.ts';
import { type Answer, answer } from '../admission/response.ts';
import type { Api } from '../cluster/client/api.ts';
import { liveView } from '../cluster/views/live.ts';
import type { Request } from '../kube/admission/request.ts';
import { emptyView } from '../kube/view.ts';
import type { Policy } from '../policy/policy.ts';
import { systemClock } from '../util/clock.ts';
import { messageOf } from '../util/errors.ts';
import type { Logger } from '../util/logger.ts';
import type { Labels } from '../util/prune.ts';
import { SECOND } from '../util/time.ts';
import { eventRecorder, type Recorder } from './finding-events.ts';
import type { WebhookMetrics } from './metrics.ts';
import { NamespaceLabels } from './namespace-labels.ts';
import { requestViews } from './request-views.ts';
import type { Reviewer } from './server.ts';

const NAMESPACE_REFILL = 30 * SECOND;
const NO_CLUSTER = emptyView(systemClock.now);

export interface ReviewerOptions {
  readonly policies: { readonly current: Policy };
  /** Undefined with no cluster attached. */
  readonly api: Api | undefined;
  readonly metrics: WebhookMetrics;
  readonly log: Logger;
}

/** Joins the engine to a running server: its policy, its cluster, and where decisions are recorded. */
export function createReviewer({ policies, api, metrics, log }: ReviewerOptions): Reviewer {
  const viewFor = api && requestViews(api);
  const recordEvents = api && eventRecorder(api, metrics, log);
  const namespaces = api && new NamespaceLabels(liveView(api));
  const refill = (): void => void (policies.current.needsNamespaceLabels && namespaces?.fill());
  refill();
  setInterval(refill, NAMESPACE_REFILL).unref();

  const onRuleError: JudgeContext['onRuleError'] = (rule, error) => {
    metrics.ruleErrors.inc({ rule });
    log.error({ rule, error: messageOf(error) }, 'a rule failed and was skipped');
  };

  const record: Recorder = (request, judgement) => {
    if (judgement.findings.length === 0) return;
    for (const { rule, action, enforced } of judgement.findings)
      metrics.decisions.inc({ rule, action, enforced, mode: judgement.settings.mode });
    log.info(decisionOf(request, judgement), DECISION_MESSAGE);
    recordEvents?.(request, judgement);
  };

  const labelsFor = ({ namespace }: Request, policy: Policy): Labels | undefined =>
    policy.needsNamespaceLabels && namespace ? namespaces?.peek(namespace) : undefined;

  async function validate(request: Request): Promise<Answer> {
    const policy = policies.current;
    const lookups = viewFor?.(request);
    const namespaceLabels = labelsFor(request, policy);
    let judgement = await judge(request, { policy, view: lookups?.view ?? NO_CLUSTER, namespaceLabels, onRuleError });
    // A denial is checked again with fresh reads: the node or the namespace may have changed since the shared ones.
    const mayBeStale = lookups && (namespaceLabels || lookups.wasShared());
    if (mayBeStale && isDenied(judgement))
      judgement = await judge(request, { policy, view: lookups.own(), onRuleError });
    record(request, judgement);
    return answer(request, judgement);
  }

  function mutation(request: Request): Answer {
    const policy = policies.current;
    const namespaceLabels = labelsFor(request, policy);
    let result: Mutation;
    try {
      result = mutate(request, { policy, now: (api?.clock ?? systemClock).now(), namespaceLabels });
    } catch (error) {
      onRuleError('mutate', error);
      result = { patch: [], findings: [], settings: policy.base };
    }
    if (result.patch.length > 0) metrics.patches.inc({ mode: result.settings.mode });
    record(request, result);
    return answer(request, result, result.patch);
  }

  return { validate, mutate: mutation };
}
