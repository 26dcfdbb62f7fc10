import type { Request } from '../kube/admission/request.ts';
import { isDenied, type Judgement } from './judge.ts';

export const DECISION_MESSAGE = 'decision';

/** The fields of a decision's log line, which `report` reads back. It has names, never an object's content. */
export function decisionOf(request: Request, judgement: Judgement): object {
  const { uid, operation, resource, kind, namespace, name, user, dryRun } = request;
  const findings = judgement.findings.map(({ rule, action, enforced, loweredBy, message, excessiveGrace }) => {
    return { rule, action, enforced, loweredBy, message, excessiveGrace };
  });
  const asked = { uid, operation, resource, kind, namespace, name, user: user.username, dryRun };
  return { ...asked, mode: judgement.settings.mode, allowed: !isDenied(judgement), findings };
}
