import { DECISION_MESSAGE, decisionOf, rulesBypassedIn } from '../admission/decision.ts';
import type { Judgement } from '../admission/judge.ts';
import type { Route } from '../admission/receipt.ts';
import type { Api } from '../cluster/client/api.ts';
import type { HistoryKeeper } from '../history/keeper.ts';
import { repeatedCalls, rowsOf } from '../history/rows.ts';
import type { Request } from '../kube/admission/request.ts';
import { systemClock } from '../util/clock.ts';
import type { Logger } from '../util/logger.ts';
import { eventRecorder } from './finding-events.ts';
import type { WebhookMetrics } from './metrics.ts';

export interface Records {
  /** Undefined with no cluster attached. */
  readonly api: Api | undefined;
  readonly history: HistoryKeeper | undefined;
  readonly metrics: WebhookMetrics;
  readonly log: Logger;
}

type Recorder = (route: Route, request: Request, judgement: Judgement) => void;

/** Puts each decision in the metrics, the log, Events and the history. It waits for none of them. */
export function createRecorder({ api, history, metrics, log }: Records): Recorder {
  const recordEvents = api && eventRecorder(api, metrics, log);
  const isRepeated = repeatedCalls();
  return (route, request, judgement) => {
    if (judgement.findings.length === 0) return;
    for (const { rule, action, enforced } of judgement.findings)
      metrics.decisions.inc({ rule, action, enforced, mode: judgement.settings.mode });
    const decision = decisionOf(request, judgement, route);
    log.info(decision, DECISION_MESSAGE);
    const now = (api?.clock ?? systemClock).now();
    if (isRepeated(decision, now)) return;
    const bypassed = rulesBypassedIn(decision);
    for (const rule of bypassed) metrics.breakGlass.inc({ rule });
    recordEvents?.(request, judgement, bypassed);
    if (history && !request.dryRun) for (const row of rowsOf(decision, now)) history.add(row);
  };
}
