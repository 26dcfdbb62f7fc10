import type { Request } from '../kube/admission/request.ts';
import { isDenied, type Judgement } from './judge.ts';

/** The `msg` of a decision's log line. */
export const DECISION_MESSAGE = 'decision';

/** The fields of a decision's log line, which `report` reads back. It holds names, never an object's content. */
export function decisionOf(request: Request, judgement: Judgement): object {
  const { uid, operation, resource, kind, namespace, name, user, dryRun } = request;
  const findings = judgement.findings.map(({ rule, action, enforced, loweredBy, message }) => ({
    rule,
    action,
    enforced,
    loweredBy,
    message,
  }));
  const asked = { uid, operation, resource, kind, namespace, name, user: user.username, dryRun };
  return { ...asked, mode: judgement.settings.mode, allowed: !isDenied(judgement), findings };
}
