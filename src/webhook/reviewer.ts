import { customRoutesOf } from '../admission/custom-routes.ts';
import { isDenied, type Judgement, judge } from '../admission/judge.ts';
import { type Mutation, mutate } from '../admission/mutate.ts';
import { type Route, receiptText } from '../admission/receipt.ts';
import { type Answer, answer } from '../admission/response.ts';
import type { JudgeContext } from '../admission/run-rule.ts';
import type { Request } from '../kube/admission/request.ts';
import { ANNOTATIONS } from '../kube/names.ts';
import { emptyView } from '../kube/view.ts';
import type { PolicyStore } from '../policy/store.ts';
import { countedIn } from '../rules/mass-deletion.ts';
import { RecentDeletes } from '../rules/shared/recent-deletes.ts';
import { systemClock } from '../util/clock.ts';
import { messageOf } from '../util/errors.ts';
import { cachedNamespaceLabels } from './namespace-labels.ts';
import { judgeQuicklyFirst } from './quick-denial.ts';
import { createRecorder, type Records } from './recorder.ts';
import { type RequestView, requestViews } from './request-views.ts';
import { turnsForRequests } from './turns.ts';

const ROUTES_IN_RECEIPT = 12;
const NO_CLUSTER = emptyView(systemClock.now);

/** `expires` is for a receipt: when the serving certificate expires. */
export type Reviewer = (route: Route, request: Request, expires: number) => Promise<Answer>;

/** Joins the engine to a running server: its policy, its cluster, and where decisions are recorded. */
export function createReviewer(policies: PolicyStore, records: Records): Reviewer {
  const { api, metrics, log } = records;
  const viewFor = api && requestViews(api);
  const newTurns = turnsForRequests();
  const record = createRecorder(records);
  const labelsOf = api && cachedNamespaceLabels(api, () => policies.current.needsNamespaceLabels);

  // A series that first appears at 1 shows no increase.
  for (const { id } of policies.current.rules) metrics.breakGlass.inc({ rule: id }, 0);

  const deletes = new RecentDeletes();

  const onRuleError: JudgeContext['onRuleError'] = (rule, error) => {
    metrics.ruleErrors.inc({ rule });
    log.error({ rule, error: messageOf(error) }, 'a rule failed and was skipped');
  };

  async function judgeInFull(request: Request, lookups: RequestView | undefined): Promise<Judgement> {
    const namespaceLabels = labelsOf?.(request.namespace);
    const view = lookups?.view ?? NO_CLUSTER;
    const context = { policy: policies.current, deletes, onRuleError, turns: newTurns(), view, namespaceLabels };
    const judgement = await judge(request, context);
    // A denial is checked again with fresh reads: the node or the namespace may have changed since the shared ones.
    const mayBeStale = lookups && (namespaceLabels || lookups.wasShared());
    if (!mayBeStale || !isDenied(judgement)) return judgement;
    return judge(request, { ...context, view: lookups.own(), namespaceLabels: undefined });
  }

  async function validate(request: Request): Promise<Answer> {
    const lookups = viewFor?.(request);
    const inFull = (): Promise<Judgement> => judgeInFull(request, lookups);
    const judgement = await (lookups && countedIn(request)
      ? judgeQuicklyFirst(request, { policy: policies.current, view: lookups.own(), deletes, onRuleError }, inFull)
      : inFull());
    record('validate', request, judgement);
    return answer(request, judgement);
  }

  function mutation(request: Request): Answer {
    const policy = policies.current;
    const namespaceLabels = labelsOf?.(request.namespace);
    let result: Mutation;
    try {
      result = mutate(request, { policy, now: (api?.clock ?? systemClock).now(), namespaceLabels });
    } catch (error) {
      onRuleError('mutate', error);
      result = { patch: [], findings: [], settings: policy.base };
    }
    if (result.patch.length > 0) metrics.patches.inc({ mode: result.settings.mode });
    record('mutate', request, result);
    return answer(request, result, result.patch);
  }

  return async (route, request, expires) => {
    const review = route === 'mutate' ? mutation(request) : await validate(request);
    if (!request.dryRun || request.object?.metadata.annotations?.[ANNOTATIONS.receipt] === undefined) return review;
    const { base, digest: policy, judgedResources: workloads } = policies.current;
    const customRoutes = customRoutesOf(policies.current).slice(0, ROUTES_IN_RECEIPT);
    const policyRejected = policies.rejection !== undefined;
    const receipt = receiptText({ route, mode: base.mode, policy, policyRejected, workloads, customRoutes, expires });
    return { ...review, response: { ...review.response, warnings: [receipt, ...(review.response.warnings ?? [])] } };
  };
}
